"""CURVE keys: encryption, and admitting listed clients only."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import zmq

from rt_sonar.errors import UsageError

KEY_LENGTH = 40


def make_keys(name: Path) -> tuple[Path, Path]:
    """Writes NAME.key, to hand out, and NAME.key_secret, which only its owner can read."""
    from zmq.auth import create_certificates

    public, secret = (name.with_name(name.name + suffix) for suffix in (".key", ".key_secret"))
    if public.exists() or secret.exists():
        raise UsageError(f"{name}: these keys exist already: choose another name")
    name.parent.mkdir(parents=True, exist_ok=True)
    os.close(os.open(secret, os.O_CREAT | os.O_EXCL, 0o600))
    create_certificates(name.parent, name.name)
    return public, secret


@contextmanager
def serving(socket: "zmq.Socket[bytes]", key: str, clients: str | None) -> Iterator[None]:
    """Makes a socket a CURVE server that admits its own key and the public keys in the folder `clients`."""
    from zmq.auth.thread import ThreadAuthenticator

    own = _use(socket, key)
    if clients and not Path(clients).is_dir():
        raise UsageError(f"{clients}: clients must be a folder of public keys (.key)")
    admitted = {own, *(_read(path)[0] for path in (Path(clients).glob("*.key") if clients else ()))}

    class Listed:
        @staticmethod
        def callback(_domain: str, client: bytes) -> bool:
            return client in admitted

    socket.curve_server = True
    socket.zap_domain = b"rt-sonar"
    socket.zap_enforce_domain = 1  # Otherwise any key gets in while no authenticator runs.
    authenticator = ThreadAuthenticator(socket.context)
    authenticator.configure_curve_callback("rt-sonar", Listed)
    authenticator.start()
    try:
        yield
    finally:
        socket.close()
        authenticator.stop()


def as_client(socket: "zmq.Socket[bytes]", key: str, server_key: str | None) -> None:
    """Makes a socket a CURVE client. Without `server_key`, the server must hold the same key."""
    own = _use(socket, key)
    socket.curve_serverkey = _read(Path(server_key))[0] if server_key else own


def _use(socket: "zmq.Socket[bytes]", key: str) -> bytes:
    """Gives a socket the key pair in the file `key`, and returns its public key."""
    public, secret = _read(Path(key))
    if not secret:
        raise UsageError(f"{key} is a public key: give the .key_secret file")
    socket.curve_publickey, socket.curve_secretkey = public, secret
    return public


def _read(path: Path) -> tuple[bytes, bytes | None]:
    from zmq.auth import load_certificate

    try:
        public, secret = load_certificate(path)
        if len(public) == len(secret or public) == KEY_LENGTH:
            return public, secret
    except (OSError, ValueError, IndexError):
        pass
    raise UsageError(f"{path}: no key can be read from it: check the name, or make one with `rt-sonar keys`")
