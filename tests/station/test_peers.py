"""Whatever a peer sends to a node, it says what was wrong and goes on."""

import io
from contextlib import ExitStack, suppress
from subprocess import PIPE

import numpy as np
import pytest
import zmq
from commands import configured, run
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec import msgpack
from msgspec.structs import replace
from sounds import pipeline

from rt_sonar.delivery import Delivery
from rt_sonar.errors import InputError
from rt_sonar.events.internal import Block, Clips, Echoes, Source
from rt_sonar.events.messages import Closed, End, Gap, Opened, Status
from rt_sonar.events.wire import MalformedError, decode_item, encode_item
from rt_sonar.net.endpoints import new_socket
from rt_sonar.outputs.text import TextReport
from rt_sonar.settings import NODES
from rt_sonar.station.links import MAX_BYTES, Inbox, require_same_analysis
from rt_sonar.station.node_config import NodeConfig

SOURCE = Source("peer", 500_000)
BLOCK = Block(SOURCE, 0, 1.7e9, np.ones((1000, 1), np.int16))
ONE = np.ones(1, np.int64)
ECHOES = Echoes(
    Opened("peer", "sound", 500_000, 1),
    0,
    9,
    None,
    ONE,
    ONE,
    ONE,
    ONE * 1.0,
    ONE * 1.0,
    [],
    {},
    np.ones((1, 256), np.float32),
    500_000,
)
UTC = "2024-06-01T12:00:00.000000Z"

WRONG = {
    "truncated": b"",
    "Expected `array`": msgpack.encode("hello"),
    "version 1": msgpack.encode((1, End())),
    "an array of": encode_item(BLOCK).replace(b"<i2", b"|O8"),
    "frames × channels": replace(BLOCK, samples=np.ones(1000, np.int16)),
    "unknown type": replace(BLOCK, samples=np.ones((1000, 1))),
    "rate_hz": replace(BLOCK, source=Source("peer", 10**15)),
    "channels": replace(BLOCK, source=Source("peer", 500_000, 10**9)),
    "impossible position": replace(BLOCK, sample=1 << 59),
    "unix_s": replace(BLOCK, unix_s=float("nan")),
    "8000 Hz is too low": replace(BLOCK, source=Source("peer", 8000)),
    "unequal lengths": replace(ECHOES, channel=np.ones(2, np.int64)),
    "wrong type": replace(ECHOES, train=ONE * 1.0),
    "not finite": replace(ECHOES, windows=np.full((1, 256), np.nan, np.float32)),
    "not 256 samples at 500000 Hz": replace(ECHOES, windows=np.ones((1, 100), np.float32)),
    "values that bottles takes": replace(ECHOES, responses=np.ones((1, 3), np.float32)),
    "utc": Status("peer", 1.0, "noon", [], 0, 0, 0),
}
WRONG = {words: item if isinstance(item, bytes) else encode_item(item) for words, item in WRONG.items()}


def peer(stack, endpoint):
    socket = stack.enter_context(new_socket(zmq.PUSH, 100, 1000))
    socket.connect(endpoint)
    return socket


@pytest.mark.parametrize("words", WRONG)
def test_each_fault_is_named_and_the_next_message_is_taken(words, folder, caplog):
    with ExitStack() as stack:
        job = NodeConfig(configured(), pipeline(), folder)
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


def stages_of(own):
    return [own.stage(node, status_every_s=1) for node in NODES[1:]]


@pytest.mark.parametrize(
    ("name", "scene_options", "settings"),
    [
        ("a.npz", [], {}),
        ("20240601T120000Z.wav", ["--range", 3], {"range": (2, 4)}),
        ("20240601T120000Z.wav", [], {"model": "none", "sensitivity": -200}),
        ("a.csv", None, {"model": "cylinder-rock"}),
    ],
)
def test_what_the_stages_really_send_passes_the_checks(name, scene_options, settings, tmp_path):
    path, own = tmp_path / name, pipeline(**settings)
    if scene_options is None:
        np.savetxt(path, np.ones((5, 60)), delimiter=",")
    else:
        run("simulate", "-o", path, "--trains", 2, "--seed", 1, *scene_options)
    segmenter, cochlea, _ = stages_of(own)
    sent = list(own.read(*own.legs([path])))
    segmented = [outcome for item in sent for outcome in segmenter.push(item)]
    sent += segmented + [outcome for item in segmented for outcome in cochlea.push(item)]
    assert any(isinstance(item, Echoes) and len(item.train) for item in sent)
    for item in sent:
        if isinstance(decoded := decode_item(encode_item(item)), Block | Clips | Echoes):
            require_same_analysis(decoded, own)


def places(value, path=()):
    yield path
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield from places(value[key], (*path, key))


@pytest.fixture(scope="module")
def real_items(scene):
    """One of each kind that passes between nodes."""
    segmenter, cochlea, _ = stages_of(pipeline())
    (leg,) = pipeline().legs([scene.wav])
    found = (out for item in pipeline().read(leg) for out in segmenter.push(item))
    echoes = next(item for item in found if isinstance(item, Echoes) and item.ends and len(item.train))
    others = (
        Gap("peer", 5, UTC, 5, "lost"),
        Status("peer", 1.0, UTC, [], 0, 0, 0),
        Closed("peer", 9, 1.0),
    )
    return [
        replace(BLOCK, samples=scene.samples[340_000:360_000, None]),
        Clips(
            Source("peer", 500_000, kind="clips", clip_length=256),
            0,
            0,
            ECHOES.windows,
            ONE,
            ONE,
            ONE * 1.0,
            ONE > 0,
        ),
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
    own = configured(stdin=True, db=str(tmp_path_factory.mktemp("log") / "log.db"))
    item = None
    with suppress(MalformedError, InputError):
        decoded = decode_item(msgpack.encode(message))
        if isinstance(decoded, Block | Clips | Echoes):
            require_same_analysis(decoded, pipeline())
        item = decoded
    if item:
        items = [item, original, End()]
        for stage in stages_of(pipeline(with_windows=True))[data.draw(st.integers(0, 2)) :]:
            items = [outcome for item in items for outcome in stage.push(item)]
        with ExitStack() as stack:
            delivery = Delivery(stack, own, None)
            results = [message for batch in items for message in delivery.deliver(batch).messages]
        TextReport(io.StringIO()).write(results)
        assert isinstance(results[-1], End)
