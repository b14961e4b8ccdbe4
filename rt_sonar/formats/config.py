"""The TOML file of settings."""

import datetime
import tomllib
from pathlib import Path
from typing import Any

from rt_sonar.errors import UsageError
from rt_sonar.settings.parsing import setting_name

MAX_BYTES = 1 << 20


def read_config(path: Path) -> dict[str, Any]:
    """The file's settings under their own names."""
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            raise UsageError("it is over 1 MiB, too large for settings")
        values: dict[str, Any] = {}
        for name, value in tomllib.loads(content.decode("utf-8-sig")).items():
            if isinstance(value, dict):
                raise UsageError(f"settings have no sections: remove the line [{name}]")
            if setting_name(name) in values:
                raise UsageError(f"{name} is set twice: keep one")
            values[setting_name(name)] = value.isoformat() if isinstance(value, datetime.date) else value
    except OSError as error:
        raise UsageError(f"{path}: {error.strerror}: check the name given to --config") from None
    except UnicodeDecodeError:
        raise UsageError(f"{path}: it is not UTF-8 text: save it as UTF-8") from None
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{path}: it is not valid TOML: {error}") from None
    except UsageError as error:
        raise UsageError(f"{path}: {error}") from None
    return values
