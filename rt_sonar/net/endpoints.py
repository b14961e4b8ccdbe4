"""Binding and connecting safely: nothing beyond loopback without keys, and no taking another's socket."""

import ipaddress
import socket as network
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TypeAlias

import zmq
from filelock import FileLock, Timeout

from rt_sonar.errors import SonarError, UsageError
from rt_sonar.formats.writing import require_folder
from rt_sonar.net import curve
from rt_sonar.settings import Keys

Socket: TypeAlias = "zmq.Socket[bytes]"

KEEPALIVE = {
    zmq.TCP_KEEPALIVE: 1,
    zmq.TCP_KEEPALIVE_IDLE: 10,
    zmq.TCP_KEEPALIVE_INTVL: 5,
    zmq.TCP_KEEPALIVE_CNT: 3,
}


@contextmanager
def new_socket(kind: int, backlog: int, max_bytes: int) -> Iterator[Socket]:
    """Opens a socket in a context of its own, so that leaving waits for what lingers and keys admit to it
    alone."""
    with zmq.Context() as context:
        try:
            socket = context.socket(kind)
            socket.hwm, socket.linger, socket.maxmsgsize = backlog, 0, max_bytes
            for option, value in KEEPALIVE.items():  # Otherwise a peer that lost power is awaited for ever.
                socket.set(option, value)
            yield socket
        finally:
            context.destroy()


@contextmanager
def bound(socket: Socket, endpoint: str, keys: Keys) -> Iterator[None]:
    address = _resolved(socket, endpoint, keys)
    with ExitStack() as stack:
        if endpoint.startswith("ipc://") and not endpoint.startswith("ipc://@"):
            path = Path(endpoint.removeprefix("ipc://"))
            require_folder(path)
            if path.exists() and not path.is_socket():
                raise UsageError(f"{endpoint}: a file is already there: choose another path")
            stack.enter_context(exclusive(path))  # a second bind would silently take the path over
            stack.callback(path.unlink, missing_ok=True)
        elif keys.key and endpoint.startswith("tcp://"):
            stack.enter_context(curve.serving(socket, keys.key, keys.clients))
        try:
            socket.bind(address)
        except zmq.ZMQError as error:
            raise SonarError(
                f"cannot listen on {endpoint}: {zmq.strerror(error.errno or 0).lower()}: "
                "stop what uses it, or choose another endpoint"
            ) from None
        yield


def remove_if_abandoned(endpoint: str | None) -> None:
    """Removes the socket file of a process that was killed, if that is what the endpoint is."""
    if endpoint and endpoint.startswith("ipc://"):
        path = Path(endpoint.removeprefix("ipc://"))
        with suppress(SonarError, OSError, ValueError), exclusive(path):
            if path.is_socket():
                path.unlink()


def connect(socket: Socket, endpoint: str, keys: Keys) -> None:
    address = _resolved(socket, endpoint, keys)
    if keys.key and endpoint.startswith("tcp://"):
        curve.as_client(socket, keys.key, keys.server_key)
    try:
        socket.connect(address.replace("//0.0.0.0:", "//127.0.0.1:"))
    except zmq.ZMQError as error:
        raise UsageError(f"cannot connect to {endpoint}: {zmq.strerror(error.errno or 0).lower()}") from None


def _resolved(socket: Socket, endpoint: str, keys: Keys) -> str:
    """The endpoint with its host as an address, once it is known to be allowed."""
    scheme, _, place = endpoint.partition("://")
    if scheme == "ipc" and place:
        if len(place.encode(errors="replace")) > zmq.IPC_PATH_MAX_LEN:
            raise UsageError(f"{endpoint}: a socket's path holds {zmq.IPC_PATH_MAX_LEN} bytes: shorten it")
        return endpoint
    host, _, port = place.rpartition(":")
    if scheme != "tcp" or not host or not (port.isdecimal() and 0 < int(port) < 65536):
        raise UsageError(
            f"{endpoint!r} is not an endpoint: write it like tcp://127.0.0.1:5556 or ipc:///tmp/sonar"
        )
    try:
        found = network.getaddrinfo("0.0.0.0" if host == "*" else host.strip("[]"), None)
    except (OSError, UnicodeError) as error:
        if getattr(error, "errno", None) == network.EAI_AGAIN:  # no usage error: a restart may mend it
            raise SonarError(f"{endpoint}: cannot look up {host} now: check the network") from None
        raise UsageError(f"{endpoint}: there is no host {host}: check the name") from None
    address = ipaddress.ip_address(min(found)[4][0])  # IPv4 first
    if not (address.is_loopback or keys.key or keys.insecure):
        raise UsageError(
            f"{endpoint} is beyond loopback, so it needs keys: make them with `rt-sonar keys` and give "
            "--key, or opt out with --insecure"
        )
    socket.ipv6 = address.version == 6
    return f"tcp://[{address}]:{port}" if address.version == 6 else f"tcp://{address}:{port}"


def private_endpoints(folder: Path, names: list[str]) -> list[str]:
    """Sockets in a private folder; free loopback ports on Windows, or if the folder's path is too long."""
    if zmq.has("ipc") and all(len(bytes(folder / name)) < zmq.IPC_PATH_MAX_LEN for name in names):
        return [f"ipc://{folder / name}" for name in names]
    with ExitStack() as stack:
        probes = [stack.enter_context(network.create_server(("127.0.0.1", 0))) for _ in names]
        return [f"tcp://127.0.0.1:{probe.getsockname()[1]}" for probe in probes]


@contextmanager
def exclusive(path: Path) -> Iterator[None]:
    """Claims a path for this process. The claim ends with the process, however that ends."""
    lock = FileLock(f"{path}.lock", blocking=False)
    try:
        lock.acquire()
    except Timeout:
        raise SonarError(
            f"{path} is in use by another station: stop it, or give this one "
            "its own state_folder and endpoints"
        ) from None
    try:
        yield
    finally:
        with suppress(PermissionError):  # Windows removes no open file.
            Path(lock.lock_file).unlink(missing_ok=True)
        lock.release()


@contextmanager
def events(socket: Socket, wanted: int) -> Iterator[Socket]:
    """A socket that receives what happens to the connections of `socket`; read it with `happened`."""
    watcher = socket.get_monitor_socket(wanted)
    try:
        yield watcher
    finally:
        if not socket.closed:
            socket.disable_monitor()


def happened(watcher: Socket) -> Iterator[int]:
    while watcher.poll(0):
        yield int.from_bytes(watcher.recv_multipart()[0][:2], sys.byteorder)
