"""What a file needs before it serves as ratings, as one whole dataset entry.

Nothing here is applied unasked. Data that needs keys is refused, with the entry.
"""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from kpn_cli.config.datasets import NO_COLUMN, Columns, DatasetSpec, Items
from kpn_cli.data.doubts import doubts_about, mixed_events, placeholder_user
from kpn_cli.data.entries import refusal_with_entry
from kpn_cli.data.item_names import names_for, read_names
from kpn_cli.data.paths import files_of
from kpn_cli.data.preparation import combined, has_long_tail
from kpn_cli.data.rating_files import Reading, joined_spare
from kpn_cli.data.reading.names import event_weight, plain
from kpn_cli.data.reading.table import UnsettledError
from kpn_cli.errors import KpnError, quoted

# Reads a dataset with these keys: all its rows, or the two parts of a given split.
Reader = Callable[[DatasetSpec], list[Reading]]

_MANY_REPEATS = 0.05


class Advice(NamedTuple):
    """`spec` has the suggested keys too, and `parts` are read with them.

    `problems` are why the data is refused without them, and `findings` say why they are suggested.
    """

    spec: DatasetSpec
    parts: list[Reading]
    problems: tuple[UnsettledError, ...] = ()
    findings: tuple[str, ...] = ()

    @property
    def reading(self) -> Reading:
        return self.parts[0]._replace(spare=joined_spare(self.parts))

    def suggesting(self, finding: str, **keys: Any) -> "Advice":
        """For steps, which change no reading. A key that is set stays as it is."""
        if not keys.keys().isdisjoint(self.spec.model_fields_set):
            return self
        return self._replace(spec=_with(self.spec, **keys), findings=(*self.findings, finding))

    def refusal(self) -> KpnError:
        return refusal_with_entry(self.spec, self.problems, self.findings)


def read_or_refuse(spec: DatasetSpec, read: Reader) -> list[Reading]:
    """The data as `spec` reads it, or one error with every problem and an entry that works."""
    first = first_reading(spec, read)
    if first.problems:
        raise advised(first, read).refusal()
    return first.parts


def first_reading(spec: DatasetSpec, read: Reader) -> Advice:
    """With the fewest guessed keys by which the data can be read at all."""
    if spec.is_known:
        return Advice(spec, read(spec))
    advice = _readable(spec, read)
    doubts = doubts_about(advice.spec, advice.reading)
    if doubts and _is_piped(spec):
        raise KpnError(" ".join(map(str, doubts)))
    return advice._replace(problems=(*advice.problems, *doubts))


def advised(first: Advice, read: Reader) -> Advice:
    """With all the keys that are worth adding."""
    if first.spec.is_known or _is_piped(first.spec):
        return first
    advice = _with_names(_with_steps(_with_ratings(_without_guests(first, read), read)), read)
    spec = advice.spec
    if spec.columns.rating == NO_COLUMN:
        spec = _without(spec, "rating") if spec.events else _with(spec, rating=None)
    return advice._replace(spec=spec)


def _is_piped(spec: DatasetSpec) -> bool:
    """A pipe can be read only once."""
    files = [*files_of(spec.path or spec.train), *files_of(spec.test)]
    return not spec.is_frame and not all(file.is_file() for file in files)


def _with(spec: DatasetSpec, **keys: Any) -> DatasetSpec:
    """A role among the keys goes into `columns`."""
    typed = spec.model_dump(exclude_unset=True)
    if roles := {role: keys.pop(role) for role in Columns.model_fields if role in keys}:
        keys["columns"] = typed.get("columns", {}) | roles
    return DatasetSpec.checked(typed | keys)


def _without(spec: DatasetSpec, *keys: str) -> DatasetSpec:
    left_out: dict[str, Any] = {"columns": set(keys)} | dict.fromkeys(keys, True)
    return DatasetSpec.checked(spec.model_dump(exclude_unset=True, exclude=left_out))


def _readable(spec: DatasetSpec, read: Reader) -> Advice:
    problems: list[UnsettledError] = []
    while True:
        try:
            return Advice(spec, read(spec), tuple(problems))
        except KpnError as error:
            # No key is guessed twice, or in place of one that is set.
            is_set = {*spec.model_fields_set, *spec.columns.given()}
            if (
                isinstance(error, UnsettledError)
                and error.guess
                and is_set.isdisjoint(error.guess)
                and not _is_piped(spec)
            ):
                problems.append(error)
                spec = _with(spec, **error.guess)
            elif problems:
                raise refusal_with_entry(spec, problems, (), remaining=error) from None
            else:
                raise


def _without_guests(advice: Advice, read: Reader) -> Advice:
    guest = placeholder_user(advice.reading.ratings)
    if not guest or "drop_users" in advice.spec.model_fields_set:
        return advice
    advice = advice.suggesting(
        f"The user {quoted(guest.id)} has {guest.rows:,} rows, and may stand for all guests. "
        "If it is one customer, give `drop_users: []`.",
        drop_users=[guest.id],
    )
    return advice._replace(parts=read(advice.spec))


def _with_ratings(advice: Advice, read: Reader) -> Advice:
    """Takes the ratings from events or counts, where no column of ratings says more."""
    spec, reading = advice.spec, advice.reading
    are_zeros = reading.is_rated and not reading.ratings.values.any()
    if are_zeros:
        spec = _with(spec, rating=NO_COLUMN)
        advice = advice._replace(spec=spec, parts=read(spec))
        reading = advice.reading
    if reading.is_rated or spec.columns.rating is None or spec.events:
        return advice
    counts, events = reading.spare.get("count"), mixed_events(reading)
    has_returns = counts is not None and not counts.is_positive
    is_needed = bool(events) or has_returns
    if spec.repeats == "count" and not is_needed:
        return advice
    spec = _without(spec, "repeats") if spec.repeats == "count" else spec
    choices: list[tuple[str, DatasetSpec]] = []
    if counts:
        finding = f"{quoted(counts.title)} holds counts, which can be the ratings."
        choices.append((finding, _with(spec, rating=counts.key)))
    if events:
        finding = f"{quoted(events.title)} holds events. The weights are a guess: adjust them."
        weights = {event: event_weight(event) for event in sorted(events.values)}
        with suppress(KpnError):
            weighed = _with(spec, events={"column": events.key, "weights": weights})
            choices.insert(has_returns, (finding, weighed))
    if is_needed and "incomplete" not in spec.model_fields_set:
        choices += [(finding, _with(keys, incomplete="drop")) for finding, keys in choices]
    for finding, keys in choices:
        with suppress(KpnError):
            # A column that the data can do without must cost no row.
            found = _readable(keys, read) if is_needed else Advice(keys, read(keys))
            if is_needed or len(found.parts[0].ratings) == len(reading.ratings):
                problems = (*advice.problems, *found.problems)
                return Advice(found.spec, found.parts, problems, (*advice.findings, finding))
    if not is_needed:
        return advice
    finding = "That column cannot be read as ratings. Remove the rows that are no likes."
    return advice._replace(
        spec=_with(advice.spec, rating=None), findings=(*advice.findings, finding)
    )


def _with_steps(advice: Advice) -> Advice:
    reading = advice.reading
    rows = reading.ratings
    # Stars given twice do not add up, and a negative one is a dislike.
    are_amounts = bool(advice.spec.events) or reading.holds_counts or has_long_tail(rows.values)
    repeats = len(rows) - rows.counts()["ratings"]
    share = f"{repeats:,} rows ({repeats / len(rows):.0%}) repeat a user and item"
    if are_amounts and repeats:
        advice = advice.suggesting(f"{share}. Their sum says more than the last.", repeats="sum")
    elif not (reading.is_rated or advice.spec.events) and repeats > _MANY_REPEATS * len(rows):
        finding = f"{share}. Their number says how much it is liked."
        advice = advice.suggesting(finding, repeats="count")
    values = combined(rows, advice.spec.repeats).values
    if are_amounts and (unliked := np.count_nonzero(rows.values <= 0)) and values.max() > 0:
        advice = advice.suggesting(
            f"{unliked:,} rows are 0 or negative, as returns and dislikes are. They are no likes.",
            min_rating=min(1, float(values[values > 0].min())),
        )
    lowest = rows.values.min() if advice.spec.min_rating is None else advice.spec.min_rating
    if reading.holds_quantities and values.max() > 1:
        return advice.suggesting(
            f"Quantities go up to {values.max():,.10g}. That an item was bought says more about "
            "taste than how many.",
            transform="binary",
        )
    if has_long_tail(values):
        return advice.suggesting(
            f"The ratings have a long tail: median {np.median(values):,.10g}, largest "
            f"{values.max():,.10g}. As they are, a few would decide the lists.",
            transform="log" if max(lowest, rows.values.min()) >= 0 else "binary",
        )
    return advice


def _with_names(advice: Advice, read: Reader) -> Advice:
    """From a column or, beside ratings with a column `movieId`, from a file such as movies.csv."""
    spec, reading = advice.spec, advice.reading
    item_ids = reading.ratings.item_ids
    if spec.items:
        return advice
    if column := reading.spare.get("name"):
        with suppress(KpnError):
            finding = f"{quoted(column.title)} holds the items' names."
            named = advice.suggesting(finding, items={"name": column.key})
            parts = read(named.spec)
            # A reviewer's name or a review's title differs from row to row of one item.
            if 0 < len(parts[0].names) < 1.5 * len(item_ids):
                return named._replace(parts=parts)
    thing = plain(reading.how["item column"]).removesuffix("id")
    folder = Path() if spec.is_frame else files_of(spec.path or spec.train)[0].parent
    for path in [] if spec.is_frame else sorted(folder.glob(f"{thing}s.*")):
        with suppress(KpnError):
            if 2 * len(names_for(item_ids, read_names(Items(path=path))[0])[0]) > len(item_ids):
                return advice.suggesting(f"{path.name} has the items' names.", items={"path": path})
    return advice
