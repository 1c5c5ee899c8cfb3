"""A dataset's keys while its tables are read, and the doubts that further keys would settle.

A stage that meets a doubt records it, and goes on with its best guess. So one pass finds all the
doubts. No result rests on a guess: the data is then refused, with an entry that holds the guesses.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from kpn_cli.config.datasets import DatasetSpec
from kpn_cli.data import names
from kpn_cli.data.table import MAX_COLUMNS, TextRow
from kpn_cli.errors import DatasetEntry, Keys, KpnError, Note


class Schema(NamedTuple):
    """The roles in a kind of table. Without a header, they come in this order."""

    roles: tuple[str, ...]
    required: tuple[str, ...]

    def __str__(self) -> str:
        return f"rows of {','.join(self.roles[:3])}"


RATINGS = Schema(("user", "item", "rating", "time"), required=("user", "item"))
LISTS = Schema(("user", "rank", "item"), required=("user", "rank", "item"))
EXCLUSIONS = Schema(("user", "item"), required=("item",))
ITEMS = Schema(("id", "name"), required=("id", "name"))


class Doubt(KpnError):
    """A problem that keys can settle. `choices` has the keys for each thing that may be meant.

    `guess` is the likeliest keys, if any are. It is `routine` if hardly anyone would want others.
    """

    def __init__(
        self,
        problem: str,
        choices: Mapping[str, Keys],
        guess: Mapping[str, Any] | None = None,
        routine: bool = False,
    ) -> None:
        super().__init__(problem, *(Note(f" {case}, use ", k, ".") for case, k in choices.items()))
        self.problem, self.guess, self.routine = problem, guess or {}, routine
        self.keys = [key for keys in choices.values() for key in keys.values]


class Draft:
    """`typed` are the user's keys, and `keys` have the guesses and suggestions too.

    Unless it `may_guess`, the first doubt is an error. If it `finds_names`, a column of item names
    is read although no key asks for it. If it `is_lenient`, the keys were meant for another file,
    and one that does not fit is passed over. `findings` say why keys are suggested.
    """

    is_lenient = False

    def __init__(
        self,
        keys: DatasetSpec | None = None,
        schema: Schema = RATINGS,
        may_guess: bool = False,
        finds_names: bool = False,
    ) -> None:
        self.typed = self.keys = keys or DatasetSpec(name="table", path=Path())
        self.schema, self.may_guess, self.finds_names = schema, may_guess, finds_names
        self.doubts: list[Doubt] = []
        self.findings: list[str] = []

    @property
    def columns(self) -> dict[str, str | None]:
        """The roles that the keys give to a column, or to none."""
        if self.schema is ITEMS:
            return {role: c for role in ITEMS.roles if (c := getattr(self.keys.items, role))}
        return self.keys.columns.given()

    def is_header(self, record: TextRow, schema: Schema | None = None) -> bool:
        """Whether a record names every required role, by a usual name or as the keys do."""
        roles, required = schema or self.schema
        if self.keys.header is False or len(record.cells) > MAX_COLUMNS:
            return False
        # A column given by its number may still have one of the usual names.
        numbered = {role for role, column in self.columns.items() if (column or "").isdecimal()}
        given = {r: column for r, column in self.columns.items() if column and r not in numbered}
        cells = [names.plain(cell) for cell in record.cells]
        strength = {role: max(names.strength(cell, role) for cell in cells) for role in roles}
        # Short names such as `u` and `i` are likely ids too, but not next to a number.
        is_unsure = any(role not in given and strength[role] < 2 for role in required)
        if is_unsure and any(names.is_number(cell.strip()) for cell in record.cells):
            return False
        # Below the first line, one name is not enough: a film may be called "Book".
        needed = roles if len(required) == 1 and record.line > 1 else required
        return all(
            record.positions_of(given[role]) if role in given else strength[role]
            for role in [role for role in needed if role not in numbered] or needed
        )

    def doubt(self, doubt: Doubt) -> None:
        """Takes the doubt's guess, or else raises it. No guess replaces a key that is set."""
        is_set = {*self.keys.model_fields_set, *self.columns}
        # Without the times, a `time_format` would be a key without effect.
        if self.keys.time_format and doubt.guess.get("time", "") is None:
            raise doubt
        if not (self.may_guess and doubt.guess and is_set.isdisjoint(doubt.guess)):
            raise doubt
        self.doubts.append(doubt)
        self.keys = self.keys.with_keys(**doubt.guess)

    def suggest(self, finding: str, **keys: Any) -> None:
        """A key that is set stays as it is."""
        if self.keys.model_fields_set.isdisjoint(keys):
            self.keys = self.keys.with_keys(**keys)
            self.findings.append(finding)

    def entry(self) -> DatasetEntry:
        return DatasetEntry(self.keys.as_typed(), self.keys.is_frame)

    def refusal(self, remaining: KpnError | None = None) -> KpnError:
        """One message with every doubt. `remaining` is a problem that no guess settles."""
        parts: list[object] = [f"{self.keys.name} cannot be used as it is."]
        parts += [Note("\n  ", doubt) for doubt in self.doubts]
        if remaining:
            parts += ["\nWith the keys below, this is still to be mended:\n  ", remaining]
        if self.findings:
            parts += ["\n  ".join(["\nWhy the entry below has its other keys:", *self.findings])]
        return KpnError(*parts, "\n", self.entry())
