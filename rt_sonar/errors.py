"""The errors that users are meant to read: one line that names the cause and what to do."""

from collections.abc import Iterator
from contextlib import contextmanager


class SonarError(Exception):
    """The job cannot be done. The command prints the message and ends with `status`."""

    status = 1


class UsageError(SonarError):
    """The settings are wrong, whatever the input."""

    status = 2


class InputError(SonarError):
    """One input cannot be read. The message starts with its name; other inputs may go on."""


def describe(error: SonarError | OSError) -> str:
    """The line that users see."""
    return (
        f"{error.filename}: {error.strerror}" if isinstance(error, OSError) and error.filename else str(error)
    )


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Wraps the imports that only work once an optional extra is installed."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise SonarError(
            f"this needs the {extra} extra ({error.name} is missing): "
            f"run pip install '.[{extra}]' in the rt-sonar folder"
        ) from error
