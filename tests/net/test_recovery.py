"""Links and subscriptions come back by themselves, whatever kept them down."""

import socket
import socketserver
import threading
import time
from contextlib import ExitStack, suppress
from itertools import count
from types import SimpleNamespace

import numpy as np
import pytest
import zmq
from commands import configured, eventually, free_endpoint, free_port
from hosts import cut, two_hosts

from rt_sonar.errors import SonarError, UsageError
from rt_sonar.events.internal import Block, Source
from rt_sonar.events.messages import End, Gap
from rt_sonar.events.wire import Stamper, decode_item, encode_message
from rt_sonar.net import connection, endpoints, subscriber
from rt_sonar.net.curve import make_keys
from rt_sonar.net.publisher import Publisher
from rt_sonar.net.subscriber import Subscription
from rt_sonar.settings import Keys
from rt_sonar.station import links
from rt_sonar.station.capture_node import DropWhenFull
from rt_sonar.station.links import Outbox

NEVER_STOPPED = SimpleNamespace(beat=lambda: None, stopping_for=lambda _: False)
OPEN = Keys(insecure=True)
GAP = Gap("adc", 0, None, 1, "any message will do")


@pytest.fixture(autouse=True)
def _impatient(monkeypatch):
    """Shortens the waits, so that a fault of a second or two is a long one."""
    for module, name, value in [
        (connection, "CUT_S", 1),
        (connection, "RETRY_S", 0.1),
        (connection, "KNOCK_S", 0.3),
        (subscriber, "RETRY_S", 0.1),
        (subscriber, "RETURN_S", 1.0),
        (links, "WARN_AFTER_S", 0.5),
    ]:
        monkeypatch.setattr(module, name, value)
    for option in (zmq.TCP_KEEPALIVE_IDLE, zmq.TCP_KEEPALIVE_CNT):
        monkeypatch.setitem(endpoints.KEEPALIVE, option, 1)


@pytest.fixture
def stack():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def names(monkeypatch):
    """The only host names that can be looked up, with their addresses."""
    names, real = {}, socket.getaddrinfo

    def look_up(host, *arguments):
        return real(names.get(host, host), *arguments[:3], flags=socket.AI_NUMERICHOST)

    monkeypatch.setattr(socket, "getaddrinfo", look_up)
    return names


def listening(stack, endpoint, keys=OPEN):
    receiver = stack.enter_context(endpoints.new_socket(zmq.PULL, 2, 1 << 20))
    receiver.rcvtimeo = 30_000
    stack.enter_context(endpoints.bound(receiver, endpoint, keys))
    return receiver


def in_background(job):
    (thread := threading.Thread(target=job, daemon=True)).start()
    return thread


def secret(folder, name):
    return name and str(make_keys(folder / name)[1])


@pytest.mark.parametrize(("own", "other"), [("a", None), (None, "b"), ("a", "b")])
def test_a_link_with_unlike_keys_says_so_and_loses_nothing_once_they_agree(
    own, other, stack, tmp_path, caplog
):
    endpoint, key = free_endpoint(), secret(tmp_path, own)
    with ExitStack() as earlier:
        receiver = listening(earlier, endpoint, Keys(key=secret(tmp_path, other)))
        outbox = Outbox(stack, endpoint, configured(key=key), NEVER_STOPPED)
        sending = in_background(lambda: outbox.send(b"first"))
        eventually(lambda: "give both nodes the same key" in caplog.text)
        assert not receiver.poll(0)
    assert listening(stack, endpoint, Keys(key=key)).recv() == b"first"
    sending.join()
    assert ["is up" in line for line in caplog.messages] == [False, True]


def test_a_devices_blocks_are_sent_or_counted_when_a_link_is_refused_from_the_start(stack, tmp_path, caplog):
    endpoint, numbers = free_endpoint(), count()
    outbox = Outbox(stack, endpoint, configured(device="sonar"), NEVER_STOPPED)
    device, source = DropWhenFull(outbox), Source("sonar", 500_000, 1)

    def capture():
        device.send(Block(source, next(numbers), 0.0, np.zeros((1, 1), "<i2")))

    for _ in range(links.DEVICE_BACKLOG + 5):
        capture()
    with ExitStack() as earlier:
        listening(earlier, endpoint, Keys(key=secret(tmp_path, "station")))
        eventually(lambda: capture() or "same key" in caplog.text)
    receiver, items = listening(stack, endpoint), []
    while sum(isinstance(item, Block) for item in items) <= links.DEVICE_BACKLOG:
        capture()
        while receiver.poll(5):
            items.append(decode_item(receiver.recv()))
    *held, gap, following = items[: links.DEVICE_BACKLOG + 2]
    assert [item.sample for item in (*held, gap)] == list(range(links.DEVICE_BACKLOG + 1))
    assert following.sample == gap.sample + gap.lost_samples


def test_a_link_waits_for_a_name_and_follows_it_to_another_address(names, stack, caplog):
    port = free_port()
    outbox = Outbox(stack, f"tcp://shore.invalid:{port}", configured(), NEVER_STOPPED)
    assert "cannot look up shore.invalid" in caplog.text
    for names["shore.invalid"] in ("127.0.0.1", "127.0.0.2"):
        with ExitStack() as host:
            receiver = listening(host, f"tcp://{names['shore.invalid']}:{port}")
            eventually(lambda: outbox.offer(b"here") and receiver.poll(0))  # noqa: B023


def test_a_name_that_turns_out_to_be_beyond_loopback_still_needs_keys(names, stack):
    buoy, shore = stack.enter_context(two_hosts())
    with buoy:
        subscription = stack.enter_context(Subscription("tcp://shore.invalid:5556", Keys()))
        names["shore.invalid"] = shore.address
        with pytest.raises(UsageError, match="needs keys"):
            eventually(lambda: subscription.receive(0))


def test_a_cut_link_is_given_up_and_made_anew(stack, caplog):
    """If TCP were left to retransmit, the link would resume only after as long again as the cut."""
    buoy, shore = stack.enter_context(two_hosts())
    with shore:
        receiver = listening(stack, shore.endpoint(5557))
    with buoy:
        outbox = Outbox(stack, shore.endpoint(5557), configured(insecure=True), NEVER_STOPPED)
        outbox.send(b"before")
    assert receiver.recv() == b"before"
    with cut(buoy, shore):
        eventually(lambda: [outbox.offer(b"during")] and "the link is down" in caplog.text)
    sending = in_background(lambda: outbox.send(b"after"))
    eventually(lambda: receiver.recv() == b"after")
    sending.join()


def test_a_receiver_that_is_only_slow_is_not_taken_for_a_cut(stack):
    endpoint, numbers = free_endpoint(), range(60)
    receiver, outbox = listening(stack, endpoint), Outbox(stack, endpoint, configured(), NEVER_STOPPED)
    sending = in_background(lambda: [outbox.send(bytes([number]) * 500_000) for number in numbers])
    sending.join(3 * connection.CUT_S)
    assert sending.is_alive()
    assert [receiver.recv()[0] for _ in numbers] == list(numbers)
    sending.join()


def test_a_subscriber_waits_out_a_cut_but_not_a_publisher_that_has_left(stack, caplog):
    buoy, shore = stack.enter_context(two_hosts())
    with shore:
        station = stack.enter_context(ExitStack())
        publisher = Publisher(station, shore.endpoint(5556), OPEN, "run", echo_bytes=2000)
    with buoy:
        batches = stack.enter_context(Subscription(shore.endpoint(5556), OPEN)).batches()

        def heard():
            publisher.publish([GAP])
            return next(batches)

        eventually(heard)
        with cut(buoy, shore):
            eventually(lambda: not heard() and "no publisher answers" in caplog.text)
            until_s = time.monotonic() + 1.5 * subscriber.RETURN_S
            eventually(lambda: not heard() and time.monotonic() > until_s)
        eventually(heard)
        assert "missed" in caplog.text
        station.close()
        with pytest.raises(SonarError, match="left before its `end`"):
            eventually(lambda: next(batches) and False)


@pytest.mark.parametrize("keyed", [False, True])
def test_a_subscriber_waits_at_a_tunnel_whose_far_end_is_down(keyed, stack, tmp_path, caplog):
    keys, port, accepted = Keys(key=secret(tmp_path, "station") if keyed else None), free_port(), count()

    def relay(source, sink):
        with suppress(OSError):
            while piece := source.recv(4096):
                sink.sendall(piece)
        with suppress(OSError):
            sink.shutdown(socket.SHUT_RDWR)

    def forward(near, *_):
        next(accepted)
        with suppress(OSError), socket.create_connection(("127.0.0.1", port)) as far:
            in_background(lambda: relay(far, near))
            relay(near, far)

    tunnel = stack.enter_context(socketserver.ThreadingTCPServer(("127.0.0.1", 0), forward))
    in_background(lambda: tunnel.serve_forever(0.05))
    stack.callback(tunnel.shutdown)
    subscription = stack.enter_context(Subscription(f"tcp://127.0.0.1:{tunnel.server_address[1]}", keys))
    eventually(lambda: not subscription.receive(0.1) and next(accepted) > 40)
    publisher = Publisher(stack, f"tcp://127.0.0.1:{port}", keys, "run", echo_bytes=2000)
    eventually(lambda: publisher.publish([GAP]) or subscription.receive(0.1))
    [warning] = caplog.messages
    assert "tunnel" in warning
    assert "key" not in warning


def test_an_end_that_is_repeated_for_a_stalled_subscriber_counts_once(stack, caplog):
    endpoint, stamper = free_endpoint(), Stamper("run")
    publisher = stack.enter_context(endpoints.new_socket(zmq.XPUB, 10, 1000))
    publisher.bind(endpoint)
    subscription = stack.enter_context(Subscription(endpoint, Keys()))
    publisher.recv()
    for message in [*[stamper.stamp(End())] * 3, Stamper("next").stamp(GAP)]:
        publisher.send_multipart(encode_message(message))
    kinds = []
    eventually(lambda: kinds.extend(map(type, subscription.receive(0.1))) or Gap in kinds)
    assert (kinds, subscription.breaks, caplog.text) == ([End, Gap], 1, "")
