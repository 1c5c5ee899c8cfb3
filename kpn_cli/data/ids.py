"""Finding users and items by their ids, as options and other files spell them."""

import re
import unicodedata
from collections.abc import Sequence
from functools import cached_property
from itertools import repeat

import numpy as np
from numpy.typing import NDArray

from kpn_cli.errors import KpnError, quoted

_WHOLE = re.compile(r"-?\d+(\.0)?")
# Spaces, also of no width; quotes, as a spreadsheet puts before digits; and zeros without value.
_UNSEEN = re.compile(r"[\s\u200b-\u200d\u2060\ufeff]|^['\"]+|['\",;]+$")
_IDLE_ZEROS = re.compile(r"(?<!\d)0+(?=\d)|\.0*$")
# New ids may resemble old ones by chance, but not this often.
_CHANCE = 0.05


class Ids:
    """The users or the items of some ratings. `names` are the items' names, if there are any."""

    def __init__(self, ids: Sequence[str], names: Sequence[str] | None = None) -> None:
        self.ids, self._names = ids, names or ()

    @cached_property
    def numbers(self) -> dict[str, int]:
        return dict(zip(self.ids, range(len(self.ids)), strict=True))

    def number(self, given: str) -> int:
        """-1 for an unknown id. 12 and 12.0 are one id, unless both are known."""
        if (number := self.numbers.get(given, -1)) >= 0 or not _WHOLE.fullmatch(given):
            return number
        return self.numbers.get(given[:-2] if given.endswith(".0") else f"{given}.0", -1)

    def numbers_of(self, given: Sequence[str]) -> NDArray[np.int64]:
        numbers = np.fromiter(map(self.numbers.get, given, repeat(-1)), np.int64, len(given))
        for at in np.flatnonzero(numbers < 0).tolist():
            numbers[at] = self.number(given[at])
        return numbers

    def __contains__(self, given: object) -> bool:
        return self.number(str(given)) >= 0

    def near_misses(self, given: Sequence[str]) -> list[str]:
        """A sentence on each unknown id that is a known one but for case, zeros or spaces."""
        found = []
        for one in (one for one in given if one not in self):
            if match := self._by_loose_id.get(key := _loosely(one)):
                found.append(f"{quoted(one)} is spelt {quoted(match)} in the ratings.")
            elif key and (match := self._by_loose_name.get(key)):
                found.append(f"{quoted(one)} is the name of the item {quoted(match)}.")
        return found

    def hint(self, given: Sequence[str]) -> str:
        return "".join(f" {sentence}" for sentence in self.near_misses(given)[:1])

    def refuse_misspelt(self, given: Sequence[str], what: str, allowance: float = _CHANCE) -> None:
        """`allowance` is the share of near misses that may pass as unknown ids."""
        if len(misses := self.near_misses(given)) > allowance * len(given):
            raise KpnError(
                f"{len(misses):,} of {len(given):,} {what} only nearly match a known id: "
                f"{misses[0]} Give the ids as the ratings have them."
            )

    @cached_property
    def _by_loose_id(self) -> dict[str, str]:
        return {_loosely(one): one for one in self.ids}

    @cached_property
    def _by_loose_name(self) -> dict[str, str]:
        return dict(zip(map(_loosely, self._names), self.ids, strict=False))


def _loosely(text: str) -> str:
    return _IDLE_ZEROS.sub("", _UNSEEN.sub("", unicodedata.normalize("NFKC", text).casefold()))
