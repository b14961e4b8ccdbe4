"""A small disk of its own, which a test can fill."""

import shutil
import subprocess
from contextlib import contextmanager, suppress

from commands import needs


@contextmanager
def small_disk(folder, megabytes=4):
    """Mounts an empty disk at `folder`, which it makes."""
    folder.mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", f"size={megabytes}m", "tmpfs", folder]
    needs(shutil.which("mount") and not subprocess.run(mount).returncode, "mount, and root's right to use it")
    try:
        yield folder
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


@contextmanager
def filled(disk):
    """Meanwhile, the disk has no free block."""
    ballast = disk / "ballast"
    with ballast.open("wb", buffering=0) as file, suppress(OSError):
        for _ in range(shutil.disk_usage(disk).total // 4096 + 1):
            file.write(bytes(4096))
    try:
        yield
    finally:
        ballast.unlink()
