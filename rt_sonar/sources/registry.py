"""The one table from a kind of file to its reader, which classifying and training share."""

from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path

from rt_sonar.errors import InputError
from rt_sonar.formats.audio import AUDIO_SUFFIXES
from rt_sonar.formats.envelope_table import TABLE_SUFFIXES
from rt_sonar.formats.opening import STANDARD_INPUT, name_of
from rt_sonar.formats.overwriting import Content, content_of
from rt_sonar.formats.pings import MATRIX_SUFFIXES, holds_pings
from rt_sonar.settings import Analysis
from rt_sonar.sources.clicks import CLICK_FILES, ClickReader
from rt_sonar.sources.clips import EnvelopeReader, PingsReader, RecordedTrainsReader, ReviewedTrainsReader
from rt_sonar.sources.reader import Reader
from rt_sonar.sources.sound import RecordingReader

Opener = Callable[[Path, Analysis], Reader]


def _refuse_arrays(path: Path, analysis: Analysis) -> Reader:
    raise InputError(
        f"{name_of(path)}: is a spreadsheet, an archive, or arrays under another name: save a table or a "
        "matrix of pings as CSV, or give arrays their ending of .npz, .npy or .mat"
    )


BY_SUFFIX: dict[str, Opener] = {
    **dict.fromkeys(AUDIO_SUFFIXES, RecordingReader),
    **dict.fromkeys(TABLE_SUFFIXES, EnvelopeReader),
    **dict.fromkeys(MATRIX_SUFFIXES, PingsReader),
    **dict.fromkeys(CLICK_FILES, ClickReader),
    ".npz": RecordedTrainsReader,
}
BY_CONTENT: dict[Content | None, Opener] = {
    Content.LOG: ReviewedTrainsReader,
    Content.ARRAYS: _refuse_arrays,
    Content.TABLE: EnvelopeReader,
    Content.LABELS: EnvelopeReader,  # Training takes a text file for labels if it is named with recordings.
}


def reader_for(path: Path) -> Opener:
    """Chooses by the file's suffix or else by its content.

    The recordings' reader refuses all that is left.
    """
    if path == STANDARD_INPUT:
        return EnvelopeReader
    with suppress(OSError):  # The reader will say why it cannot be read.
        reader = BY_SUFFIX.get(path.suffix.lower()) or BY_CONTENT.get(content_of(path), RecordingReader)
        return PingsReader if reader is EnvelopeReader and holds_pings(path) else reader
    return RecordingReader


def is_timed(path: Path) -> bool:
    """Whether the file's reader is a `TimedReader`."""
    return reader_for(path) in (RecordingReader, ClickReader)


def open_input(path: Path, analysis: Analysis) -> closing[Reader]:
    return closing(reader_for(path)(path, analysis))
