"""Whatever a peer sends to a node, it says what was wrong and goes on."""

import io
from contextlib import ExitStack, suppress
from subprocess import PIPE

import numpy as np
import pytest
import zmq
from commands import run
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec import msgpack
from msgspec.structs import replace

from rt_sonar.delivery import Delivery
from rt_sonar.errors import InputError
from rt_sonar.events.internal import Block, Closed, Echoes, Source
from rt_sonar.events.messages import End, Gap, Status
from rt_sonar.events.wire import MalformedError, decode_item, encode_item
from rt_sonar.net.endpoints import new_socket
from rt_sonar.outputs.text import TextReport
from rt_sonar.pipeline import prepare, read_items, stages
from rt_sonar.settings import Settings
from rt_sonar.stages.capture import table_rows
from rt_sonar.station.links import MAX_BYTES, Inbox, _Fit
from rt_sonar.station.node_config import NodeConfig

SOURCE = Source("peer", 500_000)
BLOCK = Block(SOURCE, 0, 1.7e9, np.ones((1000, 1), np.int16))
ONE = np.ones(1, np.int64)
ECHOES = Echoes(SOURCE, 0, 9, ONE, ONE, ONE, ONE * 1.0, ONE * 1.0, [], np.ones((1, 256), np.float32), 500_000)
UTC = "2024-06-01T12:00:00.000000Z"

WRONG = {
    "truncated": b"",
    "Expected `array`": msgpack.encode("hello"),
    "version 2": msgpack.encode((2, End())),
    "an array of": encode_item(BLOCK).replace(b"<i2", b"|O8"),
    "frames × channels": replace(BLOCK, samples=np.ones(1000, np.int16)),
    "unknown type": replace(BLOCK, samples=np.ones((1000, 1))),
    "impossible sample rate": replace(BLOCK, source=Source("peer", 10**15)),
    "impossible number of channels": replace(BLOCK, source=Source("peer", 500_000, 10**9)),
    "impossible position": replace(BLOCK, sample=-1),
    "impossible time": replace(BLOCK, unix_s=float("nan")),
    "8000 Hz is too low": replace(BLOCK, source=Source("peer", 8000)),
    "unequal lengths": replace(ECHOES, channel=np.ones(2, np.int64)),
    "wrong type": replace(ECHOES, train=ONE * 1.0),
    "not finite": replace(ECHOES, windows=np.full((1, 256), np.nan, np.float32)),
    "not 256 samples at 500000 Hz": replace(ECHOES, windows=np.ones((1, 100), np.float32)),
    "values that bottles takes": replace(ECHOES, responses=np.ones((1, 3), np.float32)),
    "Invalid isoformat": Status("peer", 1.0, "noon", [], 0, 0, 0),
}
WRONG = {words: item if isinstance(item, bytes) else encode_item(item) for words, item in WRONG.items()}


def peer(stack, endpoint):
    socket = stack.enter_context(new_socket(zmq.PUSH, 100, 1000))
    socket.connect(endpoint)
    return socket


@pytest.mark.parametrize("words", WRONG)
def test_each_fault_is_named_and_the_next_message_is_taken(words, folder, caplog):
    with ExitStack() as stack:
        job = NodeConfig(Settings(), prepare(Settings()), folder)
        inbox, sender = Inbox(stack, job, "segmenter"), peer(stack, job.endpoint("segmenter"))
        sender.send(WRONG[words])
        sender.send(encode_item(End()))
        assert next(item for _ in range(200) if (item := inbox.receive())) == End()
    [line] = caplog.messages
    assert words in line


def test_a_station_outlives_them_all(scene, station, nodes, folder):
    running = nodes(station(stdin=True), stdin=PIPE)
    with ExitStack() as stack:
        for name in ("segmenter", "cochlea", "decision"):
            sender = peer(stack, f"ipc://{folder / name}")
            for content in (*WRONG.values(), bytes(MAX_BYTES + 1)):
                sender.send(content, copy=False)
            running[name].says("sent a message over 64 MiB")
    running["capture"].send(scene.samples)
    streams = {name: node.finish() for name, node in reversed(running.items())}
    assert scene.agrees(streams["decision"])
    for name in ("segmenter", "cochlea", "decision"):
        assert "skipped a malformed message" in running[name].stderr
        assert len(running[name].stderr.splitlines()) < 12


@pytest.mark.parametrize("kind", ["trains", "ranged", "unclassified"])
def test_what_the_stages_really_send_passes_the_checks(kind, tmp_path):
    path = tmp_path / ("a.npz" if kind == "trains" else "20240601T120000Z.wav")
    scene_options, own = {
        "ranged": (["--range", 3], Settings(range=(2, 4))),
        "unclassified": ([], Settings(model="none", sensitivity=-200)),
    }.get(kind, ([], Settings()))
    run("simulate", "-o", path, "--trains", 2, "--seed", 1, *scene_options)
    model = prepare(own)
    segmenter, cochlea, _ = stages(own, model, status_every_s=1).values()
    sent = list(read_items(path, own, model))
    segmented = [outcome for item in sent for outcome in segmenter.push(item)]
    sent += segmented + [outcome for item in segmented for outcome in cochlea.push(item)]
    assert any(isinstance(item, Echoes) and len(item.train) for item in sent)
    fit = _Fit(own, prepare(own))
    for item in sent:
        if isinstance(decoded := decode_item(encode_item(item)), Block | Echoes):
            fit.check(decoded)


def test_a_table_passes_the_checks():
    rows = decode_item(encode_item(table_rows(Source("a.csv", None), 3, np.ones((5, 60)))))
    assert rows.train.tolist() == [3, 4, 5, 6, 7]


def places(value, path=()):
    yield path
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield from places(value[key], (*path, key))


@pytest.fixture(scope="module")
def real_items(scene):
    """One of each kind that passes between nodes."""
    segmenter, cochlea, _ = stages(Settings(), prepare(Settings())).values()
    found = (out for item in read_items(scene.wav, Settings(), None) for out in segmenter.push(item))
    echoes = next(item for item in found if isinstance(item, Echoes) and item.ends and len(item.train))
    others = (
        Gap("peer", 5, UTC, 5, "lost"),
        Status("peer", 1.0, UTC, [], 0, 0, 0),
        Closed("peer", 9, 1.0, UTC),
    )
    return [
        replace(BLOCK, samples=scene.samples[340_000:360_000, None]),
        echoes,
        *cochlea.push(echoes),
        *others,
    ]


ODD_VALUES = [
    None,
    -1,
    0,
    1,
    7,
    1000,
    10**7,
    2**59,
    2**63,
    2**64 - 1,
    1e300,
    np.nan,
    np.inf,
    "",
    "<f8",
    "<i8",
    [],
]


@pytest.mark.filterwarnings("error::RuntimeWarning")
@settings(max_examples=200)
@given(data=st.data())
def test_what_passes_the_checks_breaks_no_stage_and_no_log(data, real_items, tmp_path_factory):
    original = data.draw(st.sampled_from(real_items))
    message = msgpack.decode(encode_item(original))
    *parents, last = data.draw(st.sampled_from(list(places(message))[1:]))
    holder = message
    for key in parents:
        holder = holder[key]
    holder[last] = data.draw(st.sampled_from(ODD_VALUES))
    own = Settings(stdin=True, db=str(tmp_path_factory.mktemp("log") / "log.db"))
    item = None
    with suppress(MalformedError, InputError):
        decoded = decode_item(msgpack.encode(message))
        if isinstance(decoded, Block | Echoes):
            _Fit(own, prepare(own)).check(decoded)
        item = decoded
    if item:
        items = [item, original, End()]
        for stage in list(stages(own, prepare(own), True, 1.0).values())[data.draw(st.integers(0, 2)) :]:
            items = [outcome for item in items for outcome in stage.push(item)]
        with ExitStack() as stack:
            results = Delivery(stack, own, None).deliver(items)
        TextReport(io.StringIO()).write(results)
        assert isinstance(results[-1], End)
