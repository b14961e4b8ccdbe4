"""The wire contract, as a stranger with a plain SUB socket and a msgpack library meets it."""

import json
import socket
import subprocess
from collections import Counter
from contextlib import ExitStack

import msgpack
import numpy as np
import pytest
import soundfile
import zmq
from commands import PATIENCE_S, free_endpoint, messages, only, run, started
from sounds import add_clicks, hiss, pcm
from streams import train

import rt_sonar
from rt_sonar import End, Opened
from rt_sonar.events.wire import decode_message
from rt_sonar.net.publisher import Publisher
from rt_sonar.net.subscriber import Subscription
from rt_sonar.settings import Keys

ON_THE_WIRE_ONLY = {"v", "run", "seq", "window", "window_rate_hz", "response", "response_hz"}


@pytest.fixture
def context():
    context = zmq.Context()
    context.rcvtimeo, context.linger = PATIENCE_S * 1000, 0
    yield context
    context.destroy()


def subscribed(context, endpoint, backlog=0):
    subscriber = context.socket(zmq.SUB)
    subscriber.rcvhwm = backlog
    subscriber.subscribe(b"")
    subscriber.connect(endpoint)
    return subscriber


def heard_by(subscriber):
    stream = []
    while not stream or stream[-1]["type"] != "end":
        topic, body = subscriber.recv_multipart()
        stream.append(msgpack.unpackb(body))
        assert topic.decode() == stream[-1]["type"]
    subscriber.close()
    return stream


def printed(stream):
    shown = (m for m in stream if m["type"] != "background")
    return [{key: value for key, value in m.items() if key not in ON_THE_WIRE_ONLY} for m in shown]


@pytest.mark.parametrize("job", [("replay", "--speed", "max"), ("classify",)])
def test_subscribers_that_joined_in_time_get_everything(bottles, context, job):
    endpoint = free_endpoint()
    with started(*job, bottles[0], "--publish", endpoint, "--wait-for", 2) as publisher:
        first, second = subscribed(context, endpoint), subscribed(context, endpoint)
        stream = heard_by(first)
        assert heard_by(second) == stream
        assert publisher.wait(PATIENCE_S) == 0
    assert printed(stream) == messages("classify", bottles[0])
    assert {(m["v"], m["run"]) for m in stream} == {(1, stream[0]["run"])}
    for kind, count in Counter(m["type"] for m in stream).items():
        assert [m["seq"] for m in only(kind, stream)] == list(range(count))
    window, response = (np.frombuffer(stream[1][key], "<f4") for key in ("window", "response"))
    assert len(window) == 256
    assert 20 * np.log10(np.abs(window).max()) == pytest.approx(stream[1]["peak_dbfs"], abs=0.01)
    assert response.min() >= 0 < response.max()


def test_a_stalled_subscriber_stalls_nothing_and_still_learns_of_the_end(tmp_path, context):
    at, endpoint = range(1000, 5_000_000, 1000), free_endpoint()
    soundfile.write(tmp_path / "buzz.wav", pcm(add_clicks(hiss(10), at, 30)), 500_000)
    arguments = ("replay", tmp_path / "buzz.wav", "--repeat", 16, "--speed", "max", "--format", "json")
    with started(*arguments, "--publish", endpoint, "--wait-for", 1, stdout=subprocess.PIPE) as replay:
        stalled, echoes = subscribed(context, endpoint, backlog=10), 0
        while b'"end"' not in (line := replay.stdout.readline()):
            echoes += b'"echo"' in line
        *received, end = heard_by(stalled)
    numbers = [m["seq"] for m in only("echo", received)]
    assert echoes == end["echoes"] == 16 * len(at) > len(numbers)
    assert numbers == list(range(len(numbers)))


def test_a_subscribers_minutes_leave_out_dead_input(tmp_path):
    samples, endpoint = pcm(hiss(6)), free_endpoint()
    samples[1_500_000:] = 0
    soundfile.write(path := tmp_path / "20240601_120000.wav", samples, 500_000)
    with started("classify", path, "--publish", endpoint, "--wait-for", 1):
        run("subscribe", endpoint, "--minutes", tmp_path / "minutes.csv")
    assert (tmp_path / "minutes.csv").read_text().splitlines()[1].split(",")[1] == "0.05"


def test_the_subscribe_command_and_the_api_follow_a_stream(bottles):
    endpoint = free_endpoint()
    with (
        started("replay", bottles[0], "--speed", "max", "--publish", endpoint, "--wait-for", 2),
        started("subscribe", endpoint, "--format", "json", stdout=subprocess.PIPE) as subscribe,
    ):
        *decisions, end = rt_sonar.subscribe(endpoint, ["decision"])
        assert printed(map(json.loads, subscribe.stdout)) == messages("classify", bottles[0])
        assert subscribe.wait() == 0
    assert [(d.seq, d.label) for d in decisions] == [
        (n, train.label) for n, train in enumerate(bottles[1].trains)
    ]
    assert end.decisions == 3


def told(context, *sent):
    """What `subscribe` makes of a publisher that sends these frames."""
    publisher, endpoint = context.socket(zmq.XPUB), free_endpoint()
    publisher.bind(endpoint)
    with started(
        "subscribe", endpoint, "--format", "json", stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as subscribe:
        publisher.recv()
        for frames in sent:
            publisher.recv() if frames == "wait for it to rejoin" else publisher.send_multipart(frames)
        output, errors = subscribe.communicate(timeout=PATIENCE_S)
    assert "Traceback" not in errors
    return subscribe.returncode, [json.loads(line)["type"] for line in output.splitlines()], errors


def frames(kind, **fields):
    return [kind.encode(), msgpack.packb({"type": kind, "v": 1, "run": "r", "seq": 0} | fields)]


@pytest.mark.parametrize("bad", [[b"echo", b"\xc1"], [b"one frame"], frames("decision", train="seven")])
def test_a_malformed_message_is_named_and_skipped(context, bad):
    status, kinds, errors = told(context, bad, frames("end"))
    assert (status, kinds, errors.count("\n")) == (1, ["end"], 1)
    assert "malformed" in errors


def test_a_newer_wire_format_is_refused(context):
    status, _, errors = told(context, frames("end", v=2))
    assert (status, "version 2" in errors) == (1, True)


def test_an_oversized_message_is_named_and_the_stream_taken_up_again(context):
    rejoin = ["wait for it to rejoin"] * 2  # it leaves, and subscribes again
    _, kinds, errors = told(context, [b"echo", bytes(9 << 20)], *rejoin, frames("end"))
    assert (kinds, "8 MiB" in errors) == (["end"], True)


def test_missed_messages_are_counted(context):
    gap = {"source": "s", "sample": 0, "utc": None, "lost_samples": 1, "reason": "r", "added later": 1}
    _, kinds, errors = told(context, frames("gap", **gap), frames("gap", seq=4, **gap), frames("end"))
    assert (kinds, "missed 3 gap messages" in errors) == (["gap", "gap", "end"], True)


@pytest.mark.parametrize("job", ["replay", "classify"])
def test_a_port_in_use_is_named(bottles, job):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        endpoint = f"tcp://127.0.0.1:{taken.getsockname()[1]}"
        errors = run(job, bottles[0], "--publish", endpoint, status=1).stderr
    assert (errors.count("\n"), endpoint in errors, "in use" in errors) == (1, True, True)


def test_a_late_subscriber_is_told_the_source_and_an_early_one_is_not_told_twice():
    endpoint, opened = free_endpoint(), Opened("adc", "sound", 500_000, 1, live=True)
    with ExitStack() as stack:
        publisher = Publisher(stack, endpoint, Keys(), "run", echo_bytes=2000)
        early = stack.enter_context(Subscription(endpoint, Keys()))
        publisher.wait_for(1, lambda: True)
        publisher.publish([opened])
        late = stack.enter_context(Subscription(endpoint, Keys()))
        publisher.wait_for(2, lambda: True)
        publisher.publish([End()])
        for subscription in (early, late):
            assert [type(message) for batch in subscription.batches() for message in batch] == [Opened, End]
            subscription.__exit__()


def test_only_a_subscriber_that_asks_is_given_a_recap():
    endpoint = free_endpoint()
    with ExitStack() as stack:
        publisher = Publisher(stack, endpoint, Keys(), "run", echo_bytes=2000)
        publisher.publish([*train(0, 1.0), *train(1, 2.0)[:-1]])
        plain = stack.enter_context(Subscription(endpoint, Keys()))
        publisher.wait_for(1, lambda: True)
        asking = stack.enter_context(Subscription(endpoint, Keys(), ["", "recap"]))
        publisher.wait_for(2, lambda: True)
        publisher.publish([End()])
        [_], [recap, _] = (
            [message for batch in one.batches() for message in batch] for one in (plain, asking)
        )
    assert [(decision.run, decision.seq) for decision in recap.latest] == [("run", 0), ("run", 1)]
    assert recap.unended == recap.latest[1:]


def test_a_message_of_a_later_release_is_ignored():
    assert decode_message([b"bearing", msgpack.packb({"type": "bearing", "v": 1})]) is None
