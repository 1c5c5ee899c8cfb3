"""Which column is which in a table without a header, by their order and their values."""

from collections import Counter

from kpn_cli.config.datasets import ReadOptions
from kpn_cli.data.reading import names
from kpn_cli.data.reading.columns import (
    MAX_COLUMNS,
    RATINGS,
    Schema,
    cells_of,
    counts_rows,
    given_positions,
    holds_times,
    mostly,
    ratings_or_times,
    shown,
    unknown_columns,
)
from kpn_cli.data.reading.table import Layout, Record, Source, UnsettledError, key_advice
from kpn_cli.errors import quoted


def layout_without_header(source: Source, schema: Schema, options: ReadOptions) -> Layout:
    head = source.head
    where = f"{source.label}, {source.unit} {head[0].line}"
    given = options.columns.given()
    width = Counter(len(record.cells) for record in head).most_common(1)[0][0]
    filled = [p for p in range(min(width, MAX_COLUMNS)) if cells_of(head, p)]
    positions = given_positions(where, None, width, given)
    free = [p for p in filled if p not in positions.values()]
    open_roles = [role for role in schema.roles if role not in given]
    if schema is RATINGS:
        found = _rating_columns(where, head, free, open_roles, positions.get("rating"))
    else:
        roles = schema.required if len(free) == len(schema.required) else schema.roles
        found = dict(zip(roles, free, strict=True)) if len(roles) == len(free) else None
    if found is None:
        raise unknown_columns(where, head[0], [r for r in open_roles if r != "time"], "NUMBER")
    positions |= found
    if options.header is None and _looks_like_names(head, schema, positions):
        raise UnsettledError(
            f"{where}: {shown(head[0])} is neither a header that kpn knows, such as "
            f"{','.join(schema.roles[:3])}, nor like the rows below it.",
            "If it is data, correct it or use --read header=false. If it is a header",
            **dict.fromkeys([role for role in positions if role != "time"], "NAME"),
        )
    role_at = {position: role for role, position in positions.items()}
    order = ", ".join(
        role_at.get(position, "(ignored)") for position in sorted({*filled, *role_at})
    )
    note = f"No header: read as {order}."
    user, item = (cells_of(head, positions[r]) if r in positions else [] for r in ("user", "item"))
    if user and item:
        note += f" So {quoted(user[0])} is a user, and {quoted(item[0])} an item."
        if schema is RATINGS and "user" in found and "item" in found:
            swapped = {"user": str(found["item"] + 1), "item": str(found["user"] + 1)}
            note += f" {key_advice('To swap them', **swapped)}"
    return Layout(None, head[0].line, width, positions, (note,))


def _rating_columns(
    where: str, head: list[Record], free: list[int], roles: list[str], rating: int | None
) -> dict[str, int] | None:
    """The user and the item come first; a time and a rating are told by their values."""
    ids = [role for role in roles if role in RATINGS.required]
    if len(free) < len(ids) or any(mostly(names.is_date, head, p) for p in free[: len(ids)]):
        return None
    found = dict(zip(ids, free, strict=False))
    rest = free[len(ids) :]
    times = [p for p in rest if holds_times(head, p)]
    others = [p for p in rest if p not in times]
    large = [p for p in others if mostly(names.is_time, head, p)]
    doubtful = []
    if "rating" in roles and others:
        rating = found["rating"] = others[0]
        doubtful += [rating] if mostly(names.is_day_number, head, rating) else []
    if "time" in roles and not times:
        # Only a rating before them tells that large numbers are not the ratings.
        times = large
        doubtful += [p for p in large if rating is None or p <= rating]
    for p in doubtful:
        cell = cells_of(head, p)[0]
        raise ratings_or_times(where, f"column {p + 1}", cell, p, "could be ratings or times")
    if "time" in roles and times:
        found["time"] = times[0]
    numbers = [p for p in others[1:] if p not in large and mostly(names.is_number, head, p)]
    unsure = (
        ("time" in roles and len(times) > 1)
        or ("rating" in roles and numbers)
        # With a column of row numbers in front, the users would pass for items.
        or (ids and len(others) > ("rating" in roles) and counts_rows(head, free[0]))
    )
    return None if unsure else found


def _looks_like_names(head: list[Record], schema: Schema, positions: dict[str, int]) -> bool:
    first, below = [cell.strip() for cell in head[0].cells], head[1:]
    words = {
        p for p, cell in enumerate(first) if not (names.is_number(cell) or names.is_time(cell))
    }
    measures = {positions[role] for role in ("rating", "rank", "time") if role in positions}
    if measures:
        return measures <= words and all(first[p] for p in measures)
    return len(words) == len(first) > 1 and any(
        (cells := cells_of(below, p)) and all(map(names.is_number, cells))
        for p in positions.values()
    )
