"""Keeps a warning that many files give from filling the screen."""

import logging
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager

ABOUT_A_FILE = re.compile(r"(.*?): (.*)", re.DOTALL)


@contextmanager
def counting_repeats() -> Iterator[None]:
    """Lets each warning through once, and only the first of a kind. The rest are counted at the end.

    Warnings are of one kind if they differ only in the file that they start with, and in their numbers.
    """
    kinds: dict[str, dict[str, logging.LogRecord]] = defaultdict(dict)

    def is_new(record: logging.LogRecord) -> bool:
        message = record.getMessage()
        parts = ABOUT_A_FILE.fullmatch(message) if record.levelno == logging.WARNING else None
        seen = kinds[re.sub(r"\d+", "N", parts[2]) if parts else message]
        return seen.setdefault(message, record) is record and len(seen) == 1

    handlers = list(logging.root.handlers)
    for handler in handlers:
        handler.addFilter(is_new)
    try:
        yield
    finally:
        for handler in handlers:
            handler.removeFilter(is_new)
        for seen in kinds.values():
            if (more := len(seen) - 1) > 0:
                last = next(reversed(seen))
                logging.getLogger(__name__).warning(
                    "%s", last + f" (and {more - 1:,} more like it)" * (more > 1)
                )
