"""Finding a table's header, and which column is which, from its first records."""

from collections import Counter

from kpn_cli.config.datasets import ReadOptions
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
    if options.header or (
        options.header is None
        and (
            any(column and not column.isdecimal() for column in given.values())
            or _has_partial_header(source, schema, given)
        )
    ):
        return _under_header(source, _first_full_record(head), schema, options)
    return _without_header(source, schema, options)


def _has_partial_header(source: Source, schema: Schema, given: dict[str, str | None]) -> bool:
    """Whether the first row names some roles. It is refused unless `given` has the others."""
    record = source.head[_first_full_record(source.head)]
    cells = [cell.strip() for cell in record.cells]
    if any(names.is_number(cell) or names.is_time(cell) for cell in cells):
        return False
    plain = [names.plain(cell) for cell in cells]
    named = {role for role in schema.roles if any(names.strength(n, role) > 1 for n in plain)}
    if named and (missing := [role for role in schema.required if role not in {*named, *given}]):
        raise UnsettledError(
            f"{source.where(record.line)}: the header {shown(record)} does not "
            f"name the {' or the '.join(missing)}. Add or rename that column.",
            "If this is no header, use --read header=false. To say which column it is",
            **dict.fromkeys(missing, "NAME"),
        )
    return bool(named and given)


def _under_header(source: Source, index: int, schema: Schema, options: ReadOptions) -> Layout:
    above, header, body = source.head[:index], source.head[index], source.head[index + 1 :]
    where = source.where(header.line)
    given = options.columns.given()
    positions = given_positions(where, header, len(header.cells), given)
    for role in schema.roles:
        if role not in given:
            position = _position_by_name(where, header, role, set(positions.values()))
            if position is not None:
                positions[role] = position
    if missing := [role for role in schema.required if role not in positions]:
        raise _unknown_columns(where, header, missing)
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
        _check_rating_column(where, layout, header, body)
    return layout


def _position_by_name(where: str, header: Record, role: str, taken: set[int]) -> int | None:
    free = {p: names.plain(cell) for p, cell in enumerate(header.cells) if p not in taken}
    strongest = max((names.strength(name, role) for name in free.values()), default=0)
    if not strongest:
        return None
    best = [p for p, name in free.items() if names.strength(name, role) == strongest]
    if len(best) == 1:
        return best[0]
    if with_ending := names.id_name([free[p] for p in best]):
        return next(p for p in best if free[p] == with_ending)
    rivals = " and ".join(quoted(header.cells[p].strip()) for p in best[:4])
    raise UnsettledError(
        f"{where}: {rivals} could each be the {role}.", "To choose", **{role: "NAME"}
    )


def _check_rating_column(where: str, layout: Layout, header: Record, body: list[Record]) -> None:
    """Refuses to take times for ratings, or to pass over ratings under an unknown name."""
    if "rating" in layout.positions:
        position = layout.positions["rating"]
        if "time" not in layout.positions and holds_times(body, position):
            name, cell = f"the column {layout.column_name(position)}", cells_of(body, position)[0]
            raise _ratings_or_times(where, name, cell, position, "look like times, not ratings")
        return
    for position, name in enumerate(header.cells):
        if (
            position not in layout.positions.values()
            and not names.is_never_a_rating(names.plain(name))
            and mostly(names.is_number, body, position)
            and not holds_times(body, position)
            and not counts_rows(body, position)
        ):
            raise UnsettledError(
                f"{where}: no column is named as a rating, but {quoted(name)} holds numbers.",
                "To count every row as 1, use --read rating=null. If they are the ratings",
                rating=name if name.isidentifier() else str(position + 1),
            )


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
        raise _unknown_columns(where, head[0], [r for r in open_roles if r != "time"], "NUMBER")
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
    )
