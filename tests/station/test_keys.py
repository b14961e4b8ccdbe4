"""CURVE, on loopback. Endpoints beyond it appear only where they are refused before any use."""

import stat
from contextlib import ExitStack
from subprocess import PIPE

import pytest
import zmq
from commands import configured, eventually, free_endpoint, run
from zmq.auth.thread import ThreadAuthenticator

from rt_sonar.errors import UsageError
from rt_sonar.events.messages import End
from rt_sonar.events.wire import encode_item
from rt_sonar.net import endpoints
from rt_sonar.net.connection import Connection
from rt_sonar.net.curve import make_keys


@pytest.fixture
def keys(tmp_path):
    """The station's settings. The key `listed` is among its clients, and `unlisted` is not."""
    for name in ("station", "listed", "unlisted"):
        make_keys(tmp_path / name)
    (tmp_path / "clients").mkdir()
    (tmp_path / "listed.key").rename(tmp_path / "clients/listed.key")
    return {"key": str(tmp_path / "station.key_secret"), "clients": str(tmp_path / "clients")}


def client(stack, kind, endpoint, folder, name):
    socket = stack.enter_context(endpoints.new_socket(kind, 1000, 1 << 20))
    key = name and str(folder / f"{name}.key_secret")
    Connection(stack, socket, endpoint, configured(key=key, server_key=str(folder / "station.key")).keys)
    return socket


def test_keys_are_made_private_and_never_replaced(tmp_path):
    run("keys", tmp_path / "buoy.1")
    secret = tmp_path / "buoy.1.key_secret"
    content = secret.read_text()
    assert stat.S_IMODE(secret.stat().st_mode) == 0o600
    assert "secret-key" in content
    assert "secret-key" not in (tmp_path / "buoy.1.key").read_text()
    assert "exist already" in run("keys", tmp_path / "buoy.1", status=2).stderr
    assert secret.read_text() == content


def test_a_station_over_tcp_admits_its_own_nodes_and_listed_subscribers_only(
    keys, scene, station, nodes, start, tmp_path
):
    links = {f"{name}_endpoint": free_endpoint() for name in ("segmenter", "cochlea", "decision")}
    publish, server = free_endpoint(), ("--server-key", tmp_path / "station.key")
    with ExitStack() as stack:
        # These are waiting before the station starts, and stay until after it ends.
        strangers = [client(stack, zmq.SUB, publish, tmp_path, name) for name in ("unlisted", None)]
        for stranger in strangers:
            stranger.subscribe("")
        for name in ("listed", "unlisted", None):  # even a subscriber may not send to a node
            client(stack, zmq.PUSH, links["decision_endpoint"], tmp_path, name).send(encode_item(End()))

        running = nodes(station(stdin=True, publish=publish, **keys | links), stdin=PIPE)
        listed = start("subscribe", publish, "--key", tmp_path / "listed.key_secret", *server)
        wrong = [
            ("--key", tmp_path / "unlisted.key_secret", *server),
            ("--key", tmp_path / "listed.key_secret", "--server-key", tmp_path / "unlisted.key"),
            (),
        ]
        for refused in [start("subscribe", publish, *options) for options in wrong]:
            assert refused.finish(status=1) == []
            assert "refused the subscription" in refused.stderr

        def joined():
            running["capture"].send(scene.samples[:100_000])
            return listed.all("status")

        listed.until(joined)
        running["capture"].send(scene.samples)
        running["capture"].finish()
        heard = [message["label"] for message in listed.finish() if message["type"] == "decision"]
        assert heard == [decision["label"] for decision in scene.decisions]
        assert running["decision"].finish()[-1]["decisions"] == 4
        assert not any(stranger.poll(100) for stranger in strangers)


def test_no_key_is_admitted_while_the_authenticator_is_away(keys, tmp_path, monkeypatch):
    """Left to itself, ZeroMQ would then admit every key."""
    monkeypatch.setattr(ThreadAuthenticator, "start", lambda _: None)
    endpoint = free_endpoint()
    with ExitStack() as stack:
        server = stack.enter_context(endpoints.new_socket(zmq.PULL, 10, 1000))
        stack.enter_context(endpoints.bound(server, endpoint, configured(**keys).keys))
        outcomes = stack.enter_context(
            endpoints.events(server, zmq.EVENT_HANDSHAKE_SUCCEEDED | zmq.EVENT_DISCONNECTED)
        )
        client(stack, zmq.PUSH, endpoint, tmp_path, "unlisted").send(b"in")
        assert eventually(lambda: next(endpoints.happened(outcomes), None))[0] == zmq.EVENT_DISCONNECTED
        assert not server.poll(0)


@pytest.mark.parametrize("host", ["*", "0.0.0.0", "192.0.2.1", "[2001:db8::1]"])
def test_nothing_beyond_loopback_is_allowed_without_keys(host):
    with pytest.raises(UsageError, match="beyond loopback, so it needs keys"):
        endpoints.resolve(f"tcp://{host}:5556", configured().keys)  # This opens no socket.


@pytest.mark.parametrize(
    ("node", "setting"),
    [("decision", "publish"), ("decision", "decision_endpoint"), ("cochlea", "decision_endpoint")],
)
def test_a_node_refuses_every_address_without_keys(node, setting, station):
    config = station(stdin=True, **{setting: free_endpoint().replace("127.0.0.1", "*")})
    assert "needs keys" in run("node", node, "--config", config, status=2).stderr


@pytest.mark.parametrize(
    ("name", "file", "complaint"),
    [("key", "station.key", "is a public key"), ("clients", "station.key", "must be a folder")],
)
def test_the_wrong_kind_of_file_is_named(name, file, complaint, keys, station, tmp_path):
    config = station(stdin=True, publish=free_endpoint(), **keys | {name: tmp_path / file})
    assert complaint in run("node", "decision", "--config", config, status=2).stderr
