"""Errors and notes for users, and the words that they share.

A message is a sequence of parts. Most are text. A part that names an argument is data, which a
command words as its option, and which everywhere else reads as Python has it.
"""

import difflib
import os
import re
import shlex
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import PurePath

# Where the Python API has another name for a command's option.
_IN_PYTHON = {"data": "ratings", "seed": "seeds", "plugin": "api.register"}


@dataclass(frozen=True)
class Argument:
    """An argument that would settle a problem, by the name of the commands' option."""

    name: str
    value: object = None

    def __str__(self) -> str:
        name = _IN_PYTHON.get(self.name, self.name)
        return f"`{name}`" if self.value is None else f"`{name}={self.value!r}`"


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
