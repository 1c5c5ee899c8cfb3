"""Rows that would give wrong lists under the default keys, and the keys that are worth adding.

Both are found in the rows as they were read, and nothing is applied unasked.
"""

import re
from contextlib import suppress
from dataclasses import replace

import numpy as np

from kpn_cli.config.datasets import Items
from kpn_cli.data import names
from kpn_cli.data.arrays import marked
from kpn_cli.data.draft import Doubt, Draft
from kpn_cli.data.item_names import names_for, read_item_file
from kpn_cli.data.opening.paths import files_of
from kpn_cli.data.orders import has_orders
from kpn_cli.data.parsing.complete import is_no_value
from kpn_cli.data.parsing.rows import Reading
from kpn_cli.data.parsing.values import read_events, read_ids, read_numbers
from kpn_cli.data.preparing.steps import combined
from kpn_cli.data.ratings import Ratings
from kpn_cli.data.reading import without_ids
from kpn_cli.data.table import SPARE_ROLES, ColumnName, Table
from kpn_cli.errors import Keys, KpnError, quoted

MAX_EVENTS = 50

_MANY_REPEATS = 0.05
_NOT_POSITIVE = re.compile(r"[-\u2212(].*\d.*|\d.*-|0+([.,]0*)?")
_ALL_LIKES = {"To count every row as a like": Keys(rating=None)}


def review(draft: Draft, parts: list[Reading]) -> None:
    """Adds the doubts about what the rows mean. A typed key, even a default, answers its doubt."""

    def doubt(problem: str, choices: dict[str, Keys] = _ALL_LIKES) -> None:
        draft.doubts.append(Doubt(problem, choices, routine=True))

    rows, typed, rating = (
        parts[0].ratings,
        draft.typed.model_fields_set,
        parts[0].columns.get("rating"),
    )
    guest, most, others = _likely_guest(rows)
    if guest and most > 2 * others and "drop_users" not in typed:
        doubt(
            f"The user {quoted(guest)} has {most:,} rows, and no other has more than {others:,}. "
            "If it stands for all guests, it makes unrelated items similar.",
            {"If it is one customer": Keys(drop_users=[])},
        )
    if rating and not rows.values.any():
        doubt(f"Every rating in {rating} is 0, so none is a like.")
    if not rating and (events := _mixed_events(parts)):
        doubt(
            f"{_spare_name(parts, 'event')} holds different events, such as {quoted(events[0])} "
            f"and {quoted(events[-1])}, which would all count alike."
        )
    if not rating and has_returns(parts):
        doubt(
            f"{_spare_name(parts, 'count')} holds counts of 0 or less, as returns are, which "
            "would count as likes."
        )
    if "transform" not in typed:
        repeats = draft.keys.repeats
        values = rows.values if repeats == "last" else combined(rows, repeats).values
        if _has_long_tail(values):
            doubt(
                f"The ratings have a long tail, up to {values.max():,.10g}, so a few would decide "
                "the lists. They need a `transform`.",
                {"To keep them as they are": Keys(transform="none")},
            )


def advise(draft: Draft, parts: list[Reading]) -> Reading:
    """Adds the keys that are worth adding, and returns the first part as they would read it."""
    guest, most, _ = _likely_guest(parts[0].ratings)
    if guest and "drop_users" not in draft.keys.model_fields_set:
        draft.suggest(
            f"The user {quoted(guest)} has {most:,} rows, and may stand for all guests. "
            "If it is one customer, give `drop_users: []`.",
            drop_users=[guest],
        )
        parts = [without_ids(parts[0], "user", [guest]), *parts[1:]]
    reading = _with_ratings(draft, parts)
    _suggest_steps(draft, reading)
    _suggest_orders(draft, reading)
    return _with_names(draft, reading)


def has_returns(parts: list[Reading]) -> bool:
    """Whether an unused column of counts has one of 0 or less."""
    return any(_NOT_POSITIVE.fullmatch(text) for p in parts for text in p.spare_values("count"))


def _spare_name(parts: list[Reading], role: str) -> ColumnName:
    return next(part.columns[SPARE_ROLES[role]] for part in parts if role in part.spare)


def _mixed_events(parts: list[Reading]) -> list[str]:
    """The values of an unused column of events, from the worst on, unless all mean the same."""
    events = {event for part in parts for event in part.spare_values("event")}
    if not 1 < len(events) <= MAX_EVENTS:
        return []
    # A column that is known only by its values may hold states such as paid and shipped.
    is_named = names.strength(_spare_name(parts, "event").plain, "event")
    differ = is_named or len(set(map(names.event_weight, events))) > 1
    return sorted(events, key=lambda event: (names.event_weight(event), event)) if differ else []


def _likely_guest(rows: Ratings) -> tuple[str | None, int, int]:
    """The user with the most rows, if the id is such as 0; their rows; and the next user's."""
    if len(rows.user_ids) < 4:
        return None, 0, 0
    sizes = np.diff(np.searchsorted(rows.users, np.arange(len(rows.user_ids) + 1, dtype=np.int32)))
    user, (others, most) = rows.user_ids[sizes.argmax()], np.partition(sizes, -2)[-2:].tolist()
    return user if user.lower() in names.GUEST_IDS and most > others else None, most, others


def _has_long_tail(values: np.ndarray) -> bool:
    """Whether the top hundredth of the positive values starts at ten times their median."""
    sample = values[:: len(values) // 100_000 + 1]
    sample = np.sort(sample[sample > 0])
    return len(sample) > 0 and sample[len(sample) * 99 // 100] >= 10 * sample[len(sample) // 2]


def _with_ratings(draft: Draft, parts: list[Reading]) -> Reading:
    """Takes the ratings from events or counts, where no column of ratings says more."""
    reading = parts[0]
    if "rating" in reading.columns:
        if reading.rows.values.any():
            return reading
        draft.keys = draft.keys.with_keys(rating=None)
        columns = {role: name for role, name in reading.columns.items() if role != "rating"}
        ones = replace(reading.rows, values=np.ones(len(reading.rows)))
        description = reading.description | {"rating column": "none"}
        ignored = (str(reading.columns["rating"]), *reading.ignored)
        reading = replace(
            reading, rows=ones, columns=columns, description=description, ignored=ignored
        )
    events, returns = _mixed_events(parts), has_returns(parts)
    is_needed = bool(events) or returns
    if draft.keys.repeats == "count" and not is_needed:
        return reading
    for role in ("count", "event") if returns else ("event", "count"):
        if len(reading.spare.get(role, ())) == len(reading.rows) and (events or role == "count"):
            with suppress(KpnError):
                return _rated_by(role, draft, reading, events, may_drop=is_needed)
    if is_needed:
        draft.suggest(
            "That column cannot be read as ratings. Remove the rows that are no likes.", rating=None
        )
    return reading


def _rated_by(
    role: str, draft: Draft, reading: Reading, events: list[str], may_drop: bool
) -> Reading:
    """The reading with a spare column as its ratings, or an error that leaves `draft` as it is."""
    name = reading.columns[SPARE_ROLES[role]]
    keys = draft.keys.without("rating", *["repeats"] * (draft.keys.repeats == "count"))
    lacking = marked(
        reading.spare[role], is_no_value if role == "count" else lambda t: not t.strip()
    )
    if lacking.all() or (lacking.any() and not may_drop):
        raise KpnError(f"{name} has gaps.")
    if lacking.any():
        keys, reading = keys.with_keys(incomplete="drop"), reading.subset(~lacking)
    table = Table("", "row", {role: reading.spare[role]}, np.zeros(len(reading.rows), np.int32))
    if role == "event":
        weights = {e: names.event_weight(e) for e in sorted({*events, *read_ids(table, role)[0]})}
        values = read_events(table, weights)
        draft.keys = keys.with_keys(events={"column": name.key, "weights": weights})
        draft.findings.append(f"{name} holds events. The weights are a guess: adjust them.")
    else:
        trial = Draft(keys.with_keys(rating=name.key), may_guess=True)
        values = read_numbers(table, role, trial, keys.decimal, reading.is_european)
        draft.keys = trial.keys
        draft.findings.append(f"{name} holds counts, which can be the ratings.")
        draft.findings += [f"The decimal mark of {name} is a guess." for _ in trial.doubts]
    notes = {kind: note for kind, note in reading.notes.items() if kind != "no ratings"}
    reading = replace(reading, rows=replace(reading.rows, values=values), notes=notes)
    return _using(reading, "event" if role == "event" else "rating", name)


def _using(reading: Reading, role: str, name: ColumnName) -> Reading:
    return replace(
        reading,
        columns=reading.columns | {role: name},
        description=reading.description | {f"{role} column": str(name)},
        ignored=tuple(title for title in reading.ignored if title != str(name)),
    )


def _suggest_steps(draft: Draft, reading: Reading) -> None:
    rows, rating = reading.ratings, reading.columns.get("rating")
    are_quantities = rating and names.is_quantity(names.plain(rating.title))
    are_counts = are_quantities or (rating and names.strength(rating.plain, "count"))
    # Stars given twice do not add up, and a negative one is a dislike.
    are_amounts = draft.keys.events or are_counts or _has_long_tail(rows.values)
    repeats = len(rows) - rows.counts()["ratings"]
    share = f"{repeats:,} rows ({repeats / len(rows):.0%}) repeat a user and item."
    if are_amounts and repeats:
        draft.suggest(f"{share} Their sum says more than the last.", repeats="sum")
    elif not (rating or draft.keys.events) and repeats > _MANY_REPEATS * len(rows):
        draft.suggest(f"{share} Their number says how much it is liked.", repeats="count")
    values = combined(rows, draft.keys.repeats).values
    if are_amounts and (unliked := np.count_nonzero(rows.values <= 0)) and values.max() > 0:
        draft.suggest(
            f"{unliked:,} rows are 0 or negative, as returns and dislikes are. They are no likes.",
            min_rating=min(1, float(values[values > 0].min())),
        )
    if are_quantities and values.max() > 1:
        draft.suggest(
            f"Quantities go up to {values.max():,.10g}. That an item was bought says more about "
            "taste than how many.",
            transform="binary",
        )
    elif _has_long_tail(values):
        lowest = -np.inf if draft.keys.min_rating is None else draft.keys.min_rating
        draft.suggest(
            f"The ratings have a long tail: median {np.median(values):,.10g}, largest "
            f"{values.max():,.10g}. As they are, a few would decide the lists.",
            transform="log" if max(lowest, rows.values.min()) >= 0 else "binary",
        )


def _suggest_orders(draft: Draft, reading: Reading) -> None:
    """Only where the times cannot tell guests' orders apart."""
    titles = [title[1:-1] for title in reading.ignored if names.is_order(names.plain(title))]
    if (
        titles
        and reading.guests
        and "order" not in draft.columns
        and not has_orders(reading.guests)
    ):
        draft.suggest(f"{quoted(titles[0])} tells the guests' orders apart.", order=titles[0])


def _with_names(draft: Draft, reading: Reading) -> Reading:
    """From a column or, beside ratings with a column `movieId`, from a file such as movies.csv."""
    keys, item_ids = draft.keys, reading.rows.item_ids
    if reading.names and (name := reading.columns.get(SPARE_ROLES["name"])):
        draft.suggest(f"{name} holds the items' names.", items={"name": name.key})
        return _using(reading, "name", name)
    if not (keys.is_frame or keys.items):
        thing = reading.columns["item"].plain.removesuffix("id")
        for path in sorted(files_of(keys.path or keys.train)[0].parent.glob(f"{thing}s.*")):
            with suppress(KpnError):
                counts, _ = read_item_file(Items(path=path))
                if 2 * len(names_for(item_ids, counts)) > len(item_ids):
                    draft.suggest(f"{path.name} has the items' names.", items={"path": path})
                    break
    return reading
