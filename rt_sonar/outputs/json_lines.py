"""`--format json`: one message a line."""

from collections.abc import Sequence
from typing import TextIO

from msgspec import UNSET, json
from msgspec.structs import replace

from rt_sonar.events.messages import WAVEFORM_FIELDS, Background, Echo, Message

_WITHOUT_WAVEFORM = dict.fromkeys(WAVEFORM_FIELDS, UNSET)


class JsonLines:
    def __init__(self, out: TextIO) -> None:
        self._out, self._encoder = out, json.Encoder()

    def write(self, messages: Sequence[Message]) -> None:
        printed = [
            replace(message, **_WITHOUT_WAVEFORM)
            if type(message) is Echo and message.window is not UNSET
            else message
            for message in messages
            if type(message) is not Background
        ]
        self._out.write(self._encoder.encode_lines(printed).decode())

    def close(self) -> None:
        """Nothing is held back."""
