"""The third stage: each echo's window through the model's front end."""

from msgspec.structs import replace

from rt_sonar.events.internal import Echoes, Item
from rt_sonar.model.model import Model


class FrontEndStage:
    def __init__(self, model: Model | None) -> None:
        self._front_end = model.front_end if model else None
        self._centres_hz = self._front_end.centres_hz.astype("<f4").tobytes() if self._front_end else b""

    def push(self, item: Item) -> list[Item]:
        if isinstance(item, Echoes) and item.windows is not None and self._front_end:
            responses = self._front_end.respond(item.windows)
            return [replace(item, responses=responses, response_hz=self._centres_hz)]
        return [item]
