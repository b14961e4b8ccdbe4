"""What a node is told, and what it tells its launcher."""

import os
import tempfile
from dataclasses import dataclass
from pathlib import Path

from msgspec import Struct

from rt_sonar.errors import SonarError
from rt_sonar.events.internal import Batch
from rt_sonar.pipeline import Pipeline
from rt_sonar.settings import Network, Settings


@dataclass(frozen=True)
class NodeConfig:
    """All that a node needs.

    `folder` holds the station's sockets, and `launcher` is where to report, if anywhere.
    """

    settings: Settings
    pipeline: Pipeline
    folder: Path
    launcher: str | None = None

    def endpoint(self, node: str) -> str:
        """Where a node listens for the one before it."""
        return getattr(self.settings.network, f"{node}_endpoint") or f"ipc://{self.folder / node}"

    @property
    def clock(self) -> Path:
        """The file in which capture notes its sample clock.

        Under systemd it is kept where it outlasts a power cut, since nodes on another host would outlast it
        too.
        """
        lasting = (
            None if self.launcher or self.settings.network.state_folder else os.environ.get("STATE_DIRECTORY")
        )
        return Path(lasting or self.folder, "clock")


def station_folder(network: Network) -> Path:
    """The folder that separately started nodes share. Only its owner can reach the sockets in it."""
    user = os.getuid() if hasattr(os, "getuid") else 0
    default = os.environ.get("RUNTIME_DIRECTORY") or Path(tempfile.gettempdir(), f"rt-sonar-{user}")
    folder = Path(network.state_folder or default).absolute()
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


Report = Batch | Ready | Finished
