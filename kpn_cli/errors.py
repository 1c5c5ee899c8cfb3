"""The one exception for a user's mistake, and the words that such messages share."""

import difflib
import shlex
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


def pasteable(path: PurePath) -> str:
    """A path as one argument of a command that a message invites the user to paste."""
    text = str(path)
    return shlex.quote(f"./{text}" if text.startswith("-") else text)
