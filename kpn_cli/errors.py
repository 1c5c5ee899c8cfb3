"""The one exception for a user's mistake, and the words that such messages share."""

import difflib
import os
import re
import shlex
import sys
from collections.abc import Iterable
from pathlib import PurePath


class KpnError(Exception):
    """A problem that the user can mend. Commands print the message, without a traceback."""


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
