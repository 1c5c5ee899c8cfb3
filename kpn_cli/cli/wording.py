"""Errors and notes in the words of the command line."""

import json
from collections.abc import Mapping
from pathlib import PurePath
from typing import Any

from kpn_cli.errors import Argument, DatasetEntry, Keys, KpnError, Note, ShellCommand, pasteable


def worded(part: object) -> str:
    match part:
        case KpnError() | Note():
            return "".join(map(worded, part.args))
        case Argument(name, value):
            option = f"--{name.replace('_', '-')}"
            return (
                option
                if value is None
                else f"{option} {pasteable(value if isinstance(value, PurePath) else str(value))}"
            )
        case ShellCommand(words, arguments):
            return " ".join([f"run: kpn {words}", *map(worded, arguments)])
        case Keys():
            return f"{_read_options(part.values)} (in a config: {part})"
        case DatasetEntry(keys) if "events" not in keys and "path" in keys:
            # `--read` takes plain values only. The items' names change no result.
            plain = {k: v for k, v in keys.items() if k not in ("name", "path", "items", "columns")}
            if options := _read_options({**keys.get("columns", {}), **plain}):
                return f"After --data, the entry below is:\n  {options}\n{part}"
    return str(part)


def _read_options(keys: Mapping[str, Any]) -> str:
    """A list takes an option for each of its values."""
    pairs = (
        f"{key}={one if isinstance(one, str) else json.dumps(one)}"
        for key, value in keys.items()
        for one in (value if isinstance(value, list) and value else [value])
    )
    return " ".join(f"--read {pasteable(pair)}" for pair in pairs)
