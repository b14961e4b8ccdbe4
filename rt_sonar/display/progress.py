"""One progress bar over all of a run's files, by their sizes."""

from collections.abc import Generator, Iterable, Sequence
from pathlib import Path

from tqdm import tqdm

from rt_sonar.events.internal import Batch
from rt_sonar.events.messages import Closed, Confidence, Echo

DELAY_S = 0.5
LAYOUT = "{percentage:3.0f}%|{bar}| {desc} [{elapsed}<{remaining}]"


def with_progress(batches: Iterable[Batch], paths: Sequence[Path]) -> Generator[Batch]:
    """Passes the batches on, and keeps the bar out of the way of whatever is printed about them."""
    sizes = [max(1, path.stat().st_size) if path.is_file() else 1 for path in paths]
    files = done = 0
    shown = False
    tqdm.monitor_interval = 0  # The bar needs no thread of its own, and one would stop workers from forking.
    with tqdm(total=sum(sizes), delay=DELAY_S, leave=False, bar_format=LAYOUT, miniters=0) as bar:
        for batch in batches:
            printing = shown and any(type(message) not in (Echo, Confidence) for message in batch.messages)
            if printing:
                bar.clear()
            yield batch
            closed = sum(type(message) is Closed for message in batch.messages)
            files, done = files + closed, done + sum(sizes[files : files + closed])
            reached = max(bar.n, done + (batch.progress * sizes[files] if batch.progress else 0))
            bar.set_description_str(f"file {min(files + 1, len(sizes))} of {len(sizes)}", refresh=False)
            shown |= bool(bar.update(reached - bar.n))
            if printing:
                bar.refresh()
