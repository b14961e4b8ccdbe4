"""One progress bar over all of a run's files, by their sizes."""

from collections.abc import Generator, Iterable, Sequence
from pathlib import Path

from tqdm import tqdm

from rt_sonar.events.internal import Closed, Progress, Result
from rt_sonar.events.messages import Confidence, Echo

DELAY_S = 0.5
LAYOUT = "{percentage:3.0f}%|{bar}| {desc} [{elapsed}<{remaining}]"


def with_progress(batches: Iterable[list[Result]], paths: Sequence[Path]) -> Generator[list[Result]]:
    """Passes the batches on, and keeps the bar out of the way of whatever is printed about them."""
    sizes = [max(1, path.stat().st_size) if path.is_file() else 1 for path in paths]
    files = done = 0
    shown = False
    tqdm.monitor_interval = 0  # a thread that this bar has no use for, and that would rule out forking
    with tqdm(total=sum(sizes), delay=DELAY_S, leave=False, bar_format=LAYOUT, miniters=0) as bar:
        for results in batches:
            printing = shown and any(type(result) not in (Echo, Confidence, Progress) for result in results)
            if printing:
                bar.clear()
            yield results
            reached = bar.n
            for result in results[-1:]:
                if isinstance(result, Closed):
                    files, done = files + 1, done + sizes[files]
                    reached = done
                elif isinstance(result, Progress):
                    reached = done + result.share * sizes[files]
            bar.set_description_str(f"file {min(files + 1, len(sizes))} of {len(sizes)}", refresh=False)
            shown |= bool(bar.update(reached - bar.n))
            if printing:
                bar.refresh()
