"""`--format json`: one message a line."""

from collections.abc import Sequence
from typing import TextIO

from msgspec import UNSET, json
from msgspec.structs import replace

from rt_sonar.events.internal import Closed, Progress, Result
from rt_sonar.events.messages import Echo

_PRIVATE = frozenset({Closed, Progress})


class JsonLines:
    def __init__(self, out: TextIO) -> None:
        self._out, self._encoder = out, json.Encoder()

    def write(self, results: Sequence[Result]) -> None:
        messages = [
            replace(result, window_rate_hz=UNSET, window=UNSET, response=UNSET, response_hz=UNSET)
            if type(result) is Echo and result.window is not UNSET
            else result
            for result in results
            if type(result) not in _PRIVATE
        ]
        self._out.write(self._encoder.encode_lines(messages).decode())

    def close(self) -> None:
        """Nothing is held back."""
