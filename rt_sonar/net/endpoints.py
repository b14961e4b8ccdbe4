"""Opens sockets, and checks and binds endpoints. An endpoint beyond loopback needs keys."""

import ipaddress
import socket as network
import struct
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Self, TypeAlias

import zmq
from filelock import FileLock, Timeout
from msgspec import Struct

from rt_sonar.errors import SonarError, UsageError
from rt_sonar.formats.writing import require_folder
from rt_sonar.net import curve
from rt_sonar.settings import Keys

Socket: TypeAlias = "zmq.Socket[bytes]"

CUT_S = 10  # A peer that has not answered for this long counts as cut off.
KEEPALIVE = {
    zmq.TCP_KEEPALIVE: 1,
    zmq.TCP_KEEPALIVE_IDLE: CUT_S - 5,
    zmq.TCP_KEEPALIVE_INTVL: 1,
    zmq.TCP_KEEPALIVE_CNT: 5,
}


class NoAddressError(SonarError):
    """An endpoint's host has no usable address now. It may get one, as when the network comes up."""


class Address(Struct, frozen=True):
    """An endpoint whose host has been looked up. `tcp` is its IP address and port, unless it is `ipc://`."""

    url: str
    tcp: tuple[str, int] | None = None

    @classmethod
    def of(cls, ip: str, port: int) -> Self:
        return cls(f"tcp://[{ip}]:{port}" if ":" in ip else f"tcp://{ip}:{port}", (ip, port))

    @property
    def ipv6(self) -> bool:
        return self.url.startswith("tcp://[")

    def to_connect_to(self) -> Self:
        """Gives loopback in place of `*`, which can only be listened on."""
        return self.of("127.0.0.1", self.tcp[1]) if self.tcp and self.tcp[0] == "0.0.0.0" else self


@contextmanager
def new_socket(kind: int, backlog: int, max_bytes: int) -> Iterator[Socket]:
    """Opens a socket that queues `backlog` messages, and drops a peer that sends one over `max_bytes`.

    It gets a context of its own, because both lingering and the list of admitted keys work per context.
    """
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
    """Listens on an endpoint. An `ipc://` socket's file is removed afterwards."""
    address = resolve(endpoint, keys)
    with ExitStack() as stack:
        if endpoint.startswith("ipc://") and not endpoint.startswith("ipc://@"):
            path = Path(endpoint.removeprefix("ipc://"))
            require_folder(path)
            if path.exists() and not path.is_socket():
                raise UsageError(f"{endpoint}: a file is already there: choose another path")
            stack.enter_context(exclusive(path))  # A second bind would silently take the path over.
            stack.callback(path.unlink, missing_ok=True)
        elif keys.key and endpoint.startswith("tcp://"):
            stack.enter_context(curve.serving(socket, keys.key, keys.clients))
        try:
            socket.ipv6 = address.ipv6
            socket.bind(address.url)
        except zmq.ZMQError as error:
            raise SonarError(
                f"cannot listen on {endpoint}: {zmq.strerror(error.errno or 0).lower()}: "
                "stop what uses it, or choose another endpoint"
            ) from None
        yield


def remove_if_abandoned(endpoint: str | None) -> None:
    """Removes an `ipc://` endpoint's socket file, unless a running process holds it."""
    if endpoint and endpoint.startswith("ipc://"):
        path = Path(endpoint.removeprefix("ipc://"))
        with suppress(SonarError, OSError, ValueError), exclusive(path):
            if path.is_socket():
                path.unlink()


def require_own_address(endpoint: str, keys: Keys) -> None:
    """Raises NoAddressError unless the endpoint's host has, by now, one of this computer's addresses."""
    if (address := resolve(endpoint, keys)).tcp:
        try:
            with network.socket(network.AF_INET6 if address.ipv6 else network.AF_INET) as probe:
                probe.bind((address.tcp[0], 0))
        except OSError:
            raise NoAddressError(
                f"{endpoint}: this computer does not have the address {address.tcp[0]}"
            ) from None


def resolve(endpoint: str, keys: Keys) -> Address:
    """Looks up an endpoint's host.

    Raises UsageError if the endpoint is malformed or not allowed, and NoAddressError if the look-up fails.
    """
    scheme, _, place = endpoint.partition("://")
    if scheme == "ipc" and place:
        if len(place.encode(errors="replace")) > zmq.IPC_PATH_MAX_LEN:
            raise UsageError(f"{endpoint}: a socket's path holds {zmq.IPC_PATH_MAX_LEN} bytes: shorten it")
        return Address(endpoint)
    host, _, port = place.rpartition(":")
    if scheme != "tcp" or not host or not (port.isdecimal() and 0 < int(port) < 65536):
        raise UsageError(
            f"{endpoint!r} is not an endpoint: write it like tcp://127.0.0.1:5556 or ipc:///tmp/sonar"
        )
    try:
        found = network.getaddrinfo("0.0.0.0" if host == "*" else host.strip("[]"), None)
    except UnicodeError:
        raise UsageError(f"{endpoint}: {host!r} cannot be the name of a host") from None
    except OSError:
        raise NoAddressError(f"{endpoint}: cannot look up {host}: check the name and the network") from None
    address = ipaddress.ip_address(min(found)[4][0])  # IPv4 sorts first.
    if not (address.is_loopback or keys.key or keys.insecure):
        raise UsageError(
            f"{endpoint} is beyond loopback, so it needs keys: make them with `rt-sonar keys` and give "
            "--key, or opt out with --insecure"
        )
    return Address.of(str(address), int(port))


def private_endpoints(folder: Path, names: list[str]) -> list[str]:
    """Makes an endpoint for each name: a socket in `folder` or, where that cannot be, a loopback port."""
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
    """Gives a socket that receives the `wanted` events of another's connections. Read it with `happened`."""
    address = f"inproc://events-{id(socket)}"
    socket.monitor(address, wanted)
    watcher = socket.context.socket(zmq.PAIR)
    watcher.rcvhwm = 0  # With a limit, unread events would in the end block ZeroMQ's own thread.
    watcher.connect(address)
    try:
        yield watcher
    finally:
        if not socket.closed:
            socket.disable_monitor()


def happened(watcher: Socket) -> Iterator[tuple[int, int]]:
    """Yields the waiting events, each with its value, such as a file descriptor."""
    while watcher.poll(0):
        yield struct.unpack("=HI", watcher.recv_multipart()[0])
