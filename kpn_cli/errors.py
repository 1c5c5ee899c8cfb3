"""Errors and notes for users, and the words that they share.

A message is a sequence of parts. Most are text. One that names an argument, a dataset's keys or
a command is data: `cli/wording.py` words it for the command line, and `str` for Python and configs.
"""

import difflib
import os
import re
import shlex
import sys
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any

# Where the Python API has another name for a command's option.
_IN_PYTHON = {"data": "ratings", "seed": "seeds", "plugin": "api.register"}
_COLUMN_ROLES = ("user", "item", "rating", "time", "order")


@dataclass(frozen=True)
class Argument:
    """An argument that would settle a problem, by the name of the commands' option."""

    name: str
    value: object = None

    def __str__(self) -> str:
        name = _IN_PYTHON.get(self.name, self.name)
        return f"`{name}`" if self.value is None else f"`{name}={self.value!r}`"


class Keys:
    """A dataset's keys that would settle a problem. A role, such as `user`, is in `columns`."""

    def __init__(self, **values: Any) -> None:
        self.values = values

    def __str__(self) -> str:
        roles = {key: value for key, value in self.values.items() if key in _COLUMN_ROLES}
        others = {key: value for key, value in self.values.items() if key not in roles}
        keys = ({"columns": roles} if roles else {}) | others
        return f"`{_as_yaml(keys, default_flow_style=True, width=sys.maxsize)[1:-1]}`"


@dataclass(frozen=True)
class DatasetEntry:
    """All the keys of a dataset, with kpn's guesses, for the user to check and paste."""

    keys: Mapping[str, Any]
    is_frame: bool

    def as_config(self) -> str:
        return _as_yaml({"datasets": [self.keys]}, default_flow_style=None)

    def __str__(self) -> str:
        if self.is_frame:
            return f"These keys have kpn's guesses. Check them, and pass:\n\ndataset={self.keys!r}"
        return (
            "This entry has kpn's guesses. Check them, and paste it into a config in the current "
            f"folder:\n\n{self.as_config()}"
        )


def _as_yaml(keys: Mapping[str, Any], **style: Any) -> str:
    import yaml

    return str(yaml.safe_dump(keys, sort_keys=False, allow_unicode=True, **style)).rstrip()


@dataclass(frozen=True)
class ShellCommand:
    """A command to run, such as `download MT`, and what to do `instead` without a shell."""

    words: str
    arguments: tuple[Argument, ...]
    instead: str

    def __str__(self) -> str:
        return self.instead


class Note:
    """A message to log."""

    def __init__(self, *parts: object) -> None:
        self.args = parts

    def __str__(self) -> str:
        return "".join(map(str, self.args))


class KpnError(Exception):
    """A problem that the user can mend. Commands print it without a traceback.

    Its `args` are the parts of the message, and may be other errors or notes.
    """

    def __str__(self) -> str:
        return "".join(map(str, self.args))


def all_of(problems: Iterable[object]) -> KpnError:
    """One error, with a line for each."""
    first, *others = problems
    return KpnError(first, *(Note("\n", other) for other in others))


def quoted(value: object, limit: int = 60) -> str:
    """A user's value as it should appear in a message: on one line, and short."""
    text = repr(value)
    return text if len(text) <= limit else f"{text[: limit - 3]}..."


def suggestion(wrong: object, choices: Iterable[str]) -> str:
    """The nearest valid choice, or all of them where none is near."""
    by_lower_case = {choice.lower(): choice for choice in choices}
    nearest = difflib.get_close_matches(str(wrong).lower(), by_lower_case, n=1)
    if nearest:
        return f"Did you mean {by_lower_case[nearest[0]]!r}?"
    return f"Choose from: {', '.join(by_lower_case.values())}."


def pasteable(argument: str | PurePath) -> str:
    """One argument of a command that a message invites the user to paste into their shell."""
    text = str(argument)
    if isinstance(argument, PurePath) and text.startswith("-"):
        text = f"./{text}"
    if sys.platform != "win32":
        return shlex.quote(text)
    # PowerShell would cut -a.b in two.
    if re.fullmatch(r"[\w./\\][\w./\\:=+-]*|-[\w-]+", text):
        return text
    # Double quotes serve cmd and PowerShell alike, except for what only one of them expands there.
    # Of the two, only cmd sets PROMPT.
    if "PROMPT" not in os.environ and re.search(r'[$`"\u201c-\u201e]|%\w\w+%|\\$', text):
        return "'" + re.sub(r"['\u2018-\u201b]", r"\g<0>\g<0>", text) + "'"
    text = re.sub(r'\\+(?="|$)', r"\g<0>\g<0>", text).replace('"', '""')
    return '"' + re.sub(r"(?<=%)\w\w+(?=%)", r'"\g<0>"', text) + '"'
