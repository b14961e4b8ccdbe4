"""Two hosts, as network namespaces joined by one cable, which a test can cut. They reach nothing else."""

import ctypes
import os
import shutil
import subprocess
import uuid
from contextlib import ExitStack, contextmanager
from pathlib import Path

from commands import needs

CLONE_NEWNET = 0x40000000
DROP_ALL = "table inet cut { chain in { type filter hook input priority 0; iifname cable drop; }; }"


class Host:
    """Within `with host:`, the sockets, threads and processes that this thread makes are on that host."""

    def __init__(self, address):
        self.address, self.name = address, f"rt-sonar-{uuid.uuid4().hex[:8]}"

    def __enter__(self):
        self._home = Path("/proc/thread-self/ns/net").open("rb")
        with Path("/run/netns", self.name).open("rb") as namespace:
            _enter(namespace)
        return self

    def __exit__(self, *_):
        with self._home:
            _enter(self._home)

    def run(self, *command):
        subprocess.run(["ip", "netns", "exec", self.name, *command], check=True)

    def endpoint(self, port):
        return f"tcp://{self.address}:{port}"


def _enter(namespace):
    assert ctypes.CDLL(None).setns(namespace.fileno(), CLONE_NEWNET) == 0


@contextmanager
def two_hosts():
    needs(shutil.which("ip"), "iproute2")
    needs(shutil.which("nft"), "nftables")
    hosts = buoy, shore = Host("192.0.2.1"), Host("192.0.2.2")
    with ExitStack() as stack:
        for host in hosts:
            made = os.geteuid() == 0 and subprocess.run(["ip", "netns", "add", host.name]).returncode == 0
            needs(made, "iproute2, and root's right to make network namespaces")
            stack.callback(subprocess.run, ["ip", "netns", "delete", host.name], check=True)
        buoy.run("ip", "link", "add", "cable", "type", "veth", "peer", "name", "cable", "netns", shore.name)
        for host in hosts:
            host.run("ip", "address", "add", f"{host.address}/24", "dev", "cable")
            # An IPv6 address would appear a second later, and a browser drops its requests at such a change.
            host.run("ip", "link", "set", "cable", "addrgenmode", "none")
            for link in ("lo", "cable"):
                host.run("ip", "link", "set", link, "up")
        yield hosts


@contextmanager
def cut(*hosts):
    """Meanwhile, every packet on the cable to these hosts is lost, and the sender is not told."""
    for host in hosts:
        host.run("nft", DROP_ALL)
    try:
        yield
    finally:
        for host in hosts:
            host.run("nft", "delete table inet cut")
