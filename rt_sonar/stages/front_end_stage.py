"""The third stage, the cochlea node's: each echo's window through the model's front end."""

from msgspec.structs import replace

from rt_sonar.events.internal import Echoes, Item
from rt_sonar.model.front_end import Ear


class FrontEndStage:
    def __init__(self, ear: Ear | None) -> None:
        self._ear = ear
        self._centres_hz = ear.front_end.centres_hz.astype("<f4").tobytes() if ear else b""

    def push(self, item: Item) -> list[Item]:
        if isinstance(item, Echoes) and item.windows is not None and self._ear:
            responses = self._ear.front_end.respond(item.windows)
            return [replace(item, responses=responses, response_hz=self._centres_hz)]
        return [item]
