"""A dataset from the rows that were read, with a note on all that its keys drop."""

from dataclasses import replace

import numpy as np

from kpn_cli.config.datasets import DatasetSpec, Preparation
from kpn_cli.data.item_names import names_for, read_item_file
from kpn_cli.data.known import KNOWN
from kpn_cli.data.opening.archives import check_file
from kpn_cli.data.outliers import outsized_users
from kpn_cli.data.parsing.rows import Reading
from kpn_cli.data.preparing.dataset import Dataset
from kpn_cli.data.preparing.steps import combined, without_rare
from kpn_cli.data.ratings import Ratings
from kpn_cli.data.table import SPARE_ROLES, Dropped
from kpn_cli.errors import KpnError, Note, quoted


def prepare(spec: DatasetSpec, main: Reading, test: Reading | None = None) -> Dataset:
    """Of a given split, only the training part is condensed."""
    known = KNOWN.get(spec.name) if spec.is_known else None
    usual = (known.min_item_ratings, known.min_user_ratings) if known else (1, 1)
    minimums = (spec.min_item_ratings or usual[0], spec.min_user_ratings or usual[1])
    ratings, on_condensing = _condensed(main.ratings, spec.name, minimums)
    for part in (ratings, *([test.ratings] if test else [])):
        _check_logarithms(part, spec)
    names, on_names = _item_names(spec, [main, test] if test else [main])
    is_usual = minimums == usual and spec.preparation == Preparation()
    is_whole = not (spec.drop_users or spec.drop_items)
    dataset = Dataset(
        name=spec.name,
        ratings=ratings,
        test=test.ratings if test else None,
        source=spec.name if spec.is_known and is_usual and is_whole else None,
        synthetic=spec.is_known and known is None,
        uncondensed=main.ratings,
        item_names=names,
        integer_ids=main.integer_ids,
        files=(spec.items.path,) if spec.items and spec.items.path else (),
        steps=spec.preparation,
        minimums=minimums,
        guests=_guests(main, spec),
        test_guests=_guests(test, spec) if test else None,
        unread_guests=tuple(r.notes["guests"] for r in (main, test) if r and "guests" in r.notes),
    )
    notes = [*_on_reading(main, spec, test is not None), *on_condensing, *_on_steps(dataset)]
    notes += _on_outsized_users(main.ratings)
    if test:
        notes = [Note("Training part: ", note) for note in notes]
        notes += [Note("Test part: ", note) for note in _on_reading(test, spec, True)]
    notes += on_names
    # Positive counts change no row's meaning, but may give better lists.
    counts = main.columns.get(SPARE_ROLES["count"])
    if counts and not (spec.makes_ratings or "rating" in {*main.columns, *spec.columns.given()}):
        notes.append(Note(f"The column {counts} is not used. `kpn inspect` shows how to use it."))
    return replace(dataset, messages=tuple(notes))


def _guests(reading: Reading, spec: DatasetSpec) -> Ratings | None:
    if not (guests := reading.guests) or (guests.times is None) != (reading.rows.times is None):
        return None
    return (
        guests.subset(~np.isin(guests.item_ids, spec.drop_items)[guests.items]).in_order() or None
    )


def _condensed(rows: Ratings, name: str, minimums: tuple[int, int]) -> tuple[Ratings, list[Note]]:
    notes: list[Note] = []
    for side, minimum in zip(("item", "user"), minimums, strict=True):
        kept = without_rare(rows, side, minimum)
        if not len(kept):
            most = np.bincount(rows.merged().side(side)[1]).max()
            raise KpnError(
                f"Condensing leaves nothing of {name}: min_{side}_ratings is {minimum}, but no "
                f"{side} has more than {most} ratings{' left' if notes else ''}. Lower it."
            )
        if len(kept) < len(rows):
            dropped = rows.counts()["ratings"] - kept.counts()["ratings"]
            notes.append(Dropped(dropped, f"ratings of {side}s with fewer than {minimum}"))
        rows = kept
    return rows, notes


def _check_logarithms(rows: Ratings, spec: DatasetSpec) -> None:
    """By the rows, since a sum that is positive may be negative within a part of the split."""
    is_safe = spec.repeats == "count" or (spec.min_rating is not None and spec.min_rating >= 0)
    if spec.transform == "log" and not is_safe and (lowest := rows.values.min()) < 0:
        raise KpnError(
            f"{spec.name}: `transform: log` needs ratings of 0 or more, and the lowest is "
            f"{lowest:g}. Drop those with a `min_rating` of 0 or more."
        )


def _item_names(
    spec: DatasetSpec, parts: list[Reading]
) -> tuple[dict[str, str] | None, list[Note]]:
    counts, notes = sum((part.names for part in parts[1:]), parts[0].names), list[Note]()
    if spec.items and spec.items.path:
        check_file(spec.items.path)
        counts, notes = read_item_file(spec.items)
    if not (spec.items or counts):
        return None, []
    item_ids = sorted({item for part in parts for item in part.rows.item_ids})
    names = names_for(item_ids, counts)
    unnamed = [item for item in item_ids if item not in names]
    if spec.items and not names:
        found = f"it has ids such as {quoted(min(counts)[0])}" if counts else "its names are empty"
        raise KpnError(
            f"`items` names none of the items, such as {quoted(unnamed[0])}: {found}. "
            "Check its `id` and `name`."
        )
    if unnamed and (spec.items or spec.is_known):
        notes.append(Note(f"{len(unnamed):,} item(s), such as {quoted(unnamed[0])}, have no name."))
    return names or None, notes


def _on_reading(reading: Reading, spec: DatasetSpec, is_split: bool) -> list[Note]:
    ratings = reading.ratings
    repeats = len(ratings) - ratings.counts()["ratings"]
    winner = "last in the file" if ratings.times is None else "latest"
    note = f"{repeats:,} dropped as repeating a user and item: the {winner} counts."
    if spec.repeats != "last":
        note = f"{repeats:,} repeat a user and item, and go into its {spec.repeats}."
    elif ratings.times is not None and not is_split:
        note += " A temporal split may drop fewer, since it keeps the latest in each part."
    return [*reading.notes.values(), *([Note(note)] if repeats else [])]


def _on_steps(dataset: Dataset) -> list[Note]:
    """What `min_rating` and `core` drop of the whole, unless that is everything."""
    steps, notes = dataset.steps, list[Note]()
    if steps.min_rating is None and steps.core is None:
        return []
    values = combined(dataset.ratings, steps.repeats).values
    low = 0 if steps.min_rating is None else int((values < steps.min_rating).sum())
    if low == len(values):
        raise KpnError(
            f"`min_rating: {steps.min_rating:g}` leaves nothing of {dataset.name}, whose highest "
            f"rating is {values.max():g}. Lower it."
        )
    if not len(dataset.prepared):
        raise KpnError(f"`core: {steps.core}` leaves nothing of {dataset.name}. Lower it.")
    if low:
        notes.append(Dropped(low, f"ratings below {steps.min_rating:g}"))
    if outside := len(values) - low - len(dataset.prepared):
        notes.append(Dropped(outside, f"outside the {steps.core}-core"))
    return notes


def _on_outsized_users(rows: Ratings) -> list[Note]:
    return [
        Note(
            f"The user {quoted(rows.user_ids[user])} has {np.mean(rows.users == user):.0%} of the "
            "rows, and is left out when a cut by time is placed. If that is a bot or a shared "
            "account, name it under `drop_users`."
        )
        for user in np.flatnonzero(outsized_users(rows.users)).tolist()
    ]
