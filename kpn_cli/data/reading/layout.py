"""Finding a table's header, and which column is which, from its first records."""

from collections import Counter
from typing import Any

from kpn_cli.config.datasets import NO_COLUMN, ReadOptions
from kpn_cli.data.reading import names
from kpn_cli.data.reading.columns import (
    ITEMS,
    MAX_COLUMNS,
    RATINGS,
    Schema,
    cells_of,
    counts_rows,
    given_positions,
    holds_times,
    mostly,
    named_columns,
    shown,
)
from kpn_cli.data.reading.other_layouts import refuse_matrix, refuse_nested_rows
from kpn_cli.data.reading.roles import (
    Column,
    beside,
    best_for,
    check_rating,
    columns_of,
    guessed_ids,
    only_hinted,
)
from kpn_cli.data.reading.table import (
    NAMES_LINE,
    Layout,
    Record,
    Source,
    UnsettledError,
    key_advice,
)
from kpn_cli.errors import KpnError, quoted


def is_header(record: Record, schema: Schema, options: ReadOptions) -> bool:
    """Whether a record names every required role, or has the names that the options give."""
    if options.header is False or len(record.cells) > MAX_COLUMNS:
        return False
    # A column given by its number may still have one of the usual names.
    given = {r: c for r, c in options.columns.given().items() if c and not c.isdecimal()}
    numbered = {r for r, c in options.columns.given().items() if c and c.isdecimal()}
    cells = [names.plain(cell) for cell in record.cells]
    # Below the first line, one name is not enough: a film may be called "Book".
    needed = schema.roles if len(schema.required) == 1 and record.line > 1 else schema.required
    named = [
        any(names.strength(cell, role) for cell in cells)
        if role not in given
        else bool(named_columns(record, given[role]))
        for role in [role for role in needed if role not in numbered] or needed
    ]
    # Short names such as `u` and `i` are likely ids too, but not next to a number.
    unsure = not all(
        role in given or any(names.strength(cell, role) > 1 for cell in cells)
        for role in schema.required
    )
    if unsure and any(names.is_number(cell.strip()) for cell in record.cells):
        return False
    return all(named)


def find_layout(source: Source, schema: Schema, options: ReadOptions) -> Layout:
    try:
        return _layout(source, schema, options)
    except UnsettledError:
        # Naming the columns of a matrix would only misread it.
        refuse_matrix(source, schema)
        raise


def _layout(source: Source, schema: Schema, options: ReadOptions) -> Layout:
    head = source.head
    if len(head[0].cells) > MAX_COLUMNS:
        refuse_nested_rows(source, schema)
        raise KpnError(
            f"{source.label} has more than the limit of {MAX_COLUMNS} columns. "
            f"If it is a matrix, give it one row for each {' and '.join(schema.required)}."
        )
    if head[0].line == NAMES_LINE:
        return _under_header(source, 0, schema, options)
    for index, record in enumerate(head):
        if is_header(record, schema, options):
            return _under_header(source, index, schema, options)
    refuse_nested_rows(source, schema)
    given = options.columns.given()
    index = _first_full_record(head)
    if options.header or any(column and not column.isdecimal() for column in given.values()):
        if options.header is not False:
            return _under_header(source, index, schema, options)
    elif options.header is None and _has_partial_header(source, index, schema, given):
        return _under_header(source, index, schema, options)
    return _without_header(source, schema, options)


def _has_partial_header(
    source: Source, index: int, schema: Schema, given: dict[str, str | None]
) -> bool:
    """Whether a row is a header, by its names or by being unlike the rows below it.

    It is refused unless `given` has the roles that it does not name.
    """
    record, body = source.head[index], source.head[index + 1 :]
    cells = [cell.strip() for cell in record.cells]
    if any(names.is_number(cell) or names.is_time(cell) for cell in cells):
        return False
    plain = [names.plain(cell) for cell in cells]
    named = {role for role in schema.roles if any(names.strength(n, role) > 1 for n in plain)}
    missing = [role for role in schema.required if role not in {*named, *given}]
    if missing and (named or (schema is RATINGS and _is_unlike_its_body(cells, body))):
        columns = columns_of(record, body, source.nested)
        taken = [c for c in columns if any(names.strength(c.name, r) > 1 for r in schema.roles)]
        free = [c for c in columns if c not in taken and str(c.position + 1) not in given.values()]
        if schema is RATINGS and all(only_hinted(role, free) for role in missing):
            return True
        raise UnsettledError(
            f"{source.where(record.line)}: the header {shown(record)} does not "
            f"name the {' or the '.join(missing)}. Add or rename that column.",
            "If this is no header, use --read header=false. To say which column it is",
            **dict.fromkeys(missing, "NAME"),
        ).guessing(**_with_header(guessed_ids(missing, free) if schema is RATINGS else {}))
    return bool(named and given)


def _is_unlike_its_body(words: list[str], body: list[Record]) -> bool:
    """For a first row without numbers: whether it is more likely names than data."""
    if all(any(names.hints_at(word, role) for word in words) for role in RATINGS.required):
        return not any(character.isdigit() for word in words for character in word)
    below = [cells_of(body, position) for position, word in enumerate(words) if word]
    if any(cells and all(names.is_number(c) or names.is_date(c) for c in cells) for cells in below):
        return True
    has_digits = [[any(map(str.isdigit, cell)) for cell in cells] for cells in (words, *below[:2])]
    return len(body) > 2 and not any(has_digits[0]) and all(map(all, has_digits[1:]))


def _with_header(columns: dict[str, str]) -> dict[str, Any]:
    """A column's number, unlike its name, does not say that there is a header."""
    return {**columns, "header": True} if any(map(str.isdecimal, columns.values())) else {**columns}


def _under_header(source: Source, index: int, schema: Schema, options: ReadOptions) -> Layout:
    above, header, body = source.head[:index], source.head[index], source.head[index + 1 :]
    where = source.where(header.line)
    given = options.columns.given()
    positions = given_positions(where, header, len(header.cells), given)
    columns = columns_of(header, body, source.nested)
    _assign(where, columns, [role for role in schema.required if role not in given], positions)
    for role in schema.required if schema is RATINGS else ():
        if role not in positions and (column := only_hinted(role, beside(columns, positions))):
            positions[role] = column.position
    if missing := [role for role in schema.required if role not in positions]:
        free = [column for column in columns if column.position not in positions.values()]
        guess = guessed_ids(missing, free) if schema is RATINGS else {}
        raise _unknown_columns(where, header, missing).guessing(**guess)
    _assign(where, columns, [r for r in schema.roles if r not in {*given, *positions}], positions)
    for record in above:
        cells = [cell.strip() for cell in record.cells]
        is_full = len(cells) == len(header.cells) and all(
            cell or not name for cell, name in zip(cells, header.cells, strict=True)
        )
        if is_full and (len(above) > 10 or any(map(names.is_number, cells))):
            raise KpnError(
                f"{source.where(record.line)}: {shown(record)} looks like data, "
                f"but the header is on {source.unit} {header.line}. Move the header to the top."
            )
    notes = [f"{len(above)} skipped as a title above the header: {shown(r)}." for r in above[:1]]
    # A name may span lines of text, but not rows of a sheet.
    breaks = sum(cell.count("\n") for cell in header.cells) if source.unit == "line" else 0
    layout = Layout(header, header.line + breaks + 1, len(header.cells), positions, tuple(notes))
    if "rating" in schema.roles and "rating" not in given:
        rating = columns[positions["rating"]] if "rating" in positions else None
        if rating and "time" not in positions and holds_times(body, rating.position):
            name, doubt = f"the column {quoted(rating.title)}", "look like times, not ratings"
            raise _ratings_or_times(where, name, rating.cells[0], rating.position, doubt)
        check_rating(where, rating, beside(columns, positions))
    return layout


def _assign(where: str, columns: list[Column], roles: list[str], positions: dict[str, int]) -> None:
    for role in roles:
        if column := best_for(where, role, beside(columns, positions)):
            positions[role] = column.position


def _first_full_record(head: list[Record]) -> int:
    return next((i for i, row in enumerate(head) if sum(map(bool, row.cells)) > 1), 0)


def _without_header(source: Source, schema: Schema, options: ReadOptions) -> Layout:
    head = source.head
    where = source.where(head[0].line)
    given = options.columns.given()
    width = Counter(len(record.cells) for record in head).most_common(1)[0][0]
    filled = [p for p in range(min(width, MAX_COLUMNS)) if cells_of(head, p)]
    positions = given_positions(where, None, width, given)
    free = [p for p in filled if p not in positions.values()]
    open_roles = [role for role in schema.roles if role not in given]
    if schema is RATINGS:
        found = _rating_columns(where, head, free, open_roles, positions.get("rating"))
    elif schema is ITEMS:
        found = dict(zip(open_roles, free, strict=False)) if len(free) >= len(open_roles) else None
    else:
        roles = schema.required if len(free) == len(schema.required) else schema.roles
        found = dict(zip(roles, free, strict=True)) if len(roles) == len(free) else None
    if found is None:
        error = _unknown_columns(where, head[0], [r for r in open_roles if r != "time"], "NUMBER")
        raise error.guessing(
            **_guessed_numbers(head, free, open_roles) if schema is RATINGS else {}
        )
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
        raise _ratings_or_times(where, f"column {p + 1}", cell, p, "could be ratings or times")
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


def _guessed_numbers(head: list[Record], free: list[int], roles: list[str]) -> dict[str, str]:
    """For columns without names that are not in the usual order."""
    columns = columns_of(Record(0, [""] * (max(free, default=0) + 1)), head, frozenset())
    times = [p for p in free if holds_times(head, p)] if "time" in roles else []
    rest = [columns[p] for p in free if p not in times and not counts_rows(head, p)]
    if not (guess := guessed_ids([role for role in roles if role in RATINGS.required], rest)):
        return {}
    stars = [c.key for c in rest if c.is_scale and c.key not in guess.values()]
    others = {"rating": stars, "time": [columns[p].key for p in times]}
    return guess | {r: (keys or [NO_COLUMN])[0] for r, keys in others.items() if r in roles}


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


def _unknown_columns(
    where: str, record: Record, roles: list[str], value: str = "NAME"
) -> UnsettledError:
    return UnsettledError(
        f"{where}: cannot tell from {shown(record)} which column is which. Give the table a "
        f"header that names: {', '.join(roles)}.",
        "Or, to say where they are",
        **dict.fromkeys(roles, value),
    )


def _ratings_or_times(
    where: str, name: str, cell: str, position: int, doubt: str
) -> UnsettledError:
    return UnsettledError(
        f"{where}: {name} holds values such as {quoted(cell)}, which {doubt}.",
        f"If they are ratings, use --read rating={position + 1}. If they are times",
        rating="null",
        time=str(position + 1),
    ).guessing(rating=NO_COLUMN, time=str(position + 1))
