"""What a node is told, and what it tells its launcher."""

import os
import tempfile
from dataclasses import dataclass
from pathlib import Path

from msgspec import Struct

from rt_sonar.errors import SonarError
from rt_sonar.events.internal import Result
from rt_sonar.model.model import Model
from rt_sonar.settings import Settings

NODES = ("capture", "segmenter", "cochlea", "decision")


@dataclass(frozen=True)
class NodeConfig:
    """`folder` holds the station's sockets and its clock. `launcher` is where to report, if there is one."""

    settings: Settings
    model: Model | None
    folder: Path
    launcher: str | None = None

    def endpoint(self, node: str) -> str:
        """Where a node listens for the one before it."""
        return getattr(self.settings, f"{node}_endpoint") or f"ipc://{self.folder / node}"

    @property
    def clock(self) -> Path:
        """Under systemd it must outlast a power cut, as the nodes on another host do."""
        lasting = None if self.launcher or self.settings.state_folder else os.environ.get("STATE_DIRECTORY")
        return Path(lasting or self.folder, "clock")


def station_folder(settings: Settings) -> Path:
    """The folder that separately started nodes share. Only its owner can reach the sockets in it."""
    user = os.getuid() if hasattr(os, "getuid") else 0
    default = os.environ.get("RUNTIME_DIRECTORY") or Path(tempfile.gettempdir(), f"rt-sonar-{user}")
    folder = Path(settings.state_folder or default).absolute()
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    if folder.lstat().st_uid != user:
        raise SonarError(f"{folder} belongs to another user: set state_folder to one of your own")
    return folder


class Ready(Struct, tag=True):
    node: str


class Finished(Struct, tag=True):
    """A node has stored and published all, or has given up for the reason in `error`."""

    error: str | None = None
    status: int = 0


Report = list[Result] | Ready | Finished
