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

    `folder` holds the station's sockets, and `launcher` is the endpoint of the launcher, if there is one.
    """

    settings: Settings
    pipeline: Pipeline
    folder: Path
    launcher: str | None = None

    def endpoint(self, node: str) -> str:
        """Returns the endpoint on which a node listens for the one before it."""
        return getattr(self.settings.network, f"{node}_endpoint") or f"ipc://{self.folder / node}"

    @property
    def clock(self) -> Path:
        """The file in which capture notes its sample clock.

        Under systemd it is kept on disk, because nodes on another host carry on through a power cut here.
        """
        lasting = (
            None if self.launcher or self.settings.network.state_folder else os.environ.get("STATE_DIRECTORY")
        )
        return Path(lasting or self.folder, "clock")


def station_folder(network: Network) -> Path:
    """Makes the folder that separately started nodes share. Only its owner can reach the sockets in it."""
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
    """Reports that everything is stored and published, or that a node gave up with `error` and `status`."""

    error: str | None = None
    status: int = 0


Report = Batch | Ready | Finished
