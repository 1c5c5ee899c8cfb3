"""Finding a table's header, and which column is which, from its first records."""

from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

from kpn_cli.config.datasets import ReadOptions
from kpn_cli.data.reading import names
from kpn_cli.data.reading.table import NAMES_LINE, Layout, Record, Source, UnsettledError
from kpn_cli.errors import KpnError, quoted, suggestion

MAX_COLUMNS = 1000


class Schema(NamedTuple):
    """The roles in a kind of table. Without a header, they come in this order."""

    roles: tuple[str, ...]
    required: tuple[str, ...]


RATINGS = Schema(("user", "item", "rating", "time"), required=("user", "item"))
LISTS = Schema(("user", "rank", "item"), required=("user", "rank", "item"))
EXCLUSIONS = Schema(("user", "item"), required=("item",))


def is_header(record: Record, schema: Schema, options: ReadOptions) -> bool:
    """Whether a record names every required role, or has the names that the options give."""
    if options.header is False or len(record.cells) > MAX_COLUMNS:
        return False
    given = options.columns.given()
    cells = [names.plain(cell) for cell in record.cells]
    # Below the first line, one name is not enough: a film may be called "Book".
    needed = schema.roles if len(schema.required) == 1 and record.line > 1 else schema.required
    named = [
        any(names.strength(cell, role) for cell in cells)
        if role not in given
        else bool(_named(record, given[role]))
        for role in needed
        if not (given.get(role) or "").isdecimal()
    ]
    # Short names such as `u` and `i` are likely ids too, but not next to a number.
    unsure = not given and not all(
        any(names.strength(cell, role) > 1 for cell in cells) for role in schema.required
    )
    if unsure and any(names.is_number(cell.strip()) for cell in record.cells):
        return False
    return bool(named) and all(named)


def find_layout(source: Source, schema: Schema, options: ReadOptions) -> Layout:
    head = source.head
    if len(head[0].cells) > MAX_COLUMNS:
        raise KpnError(
            f"{source.label} has more than the limit of {MAX_COLUMNS} columns. "
            f"Give it one row for each {' and '.join(schema.required)}."
        )
    if head[0].line == NAMES_LINE:
        return _under_header(source, 0, schema, options)
    for index, record in enumerate(head):
        if is_header(record, schema, options):
            return _under_header(source, index, schema, options)
    given = options.columns.given().values()
    if options.header or (options.header is None and any(c and not c.isdecimal() for c in given)):
        return _under_header(source, _first_full_record(head), schema, options)
    if options.header is None and not given:
        _refuse_partial_header(source, schema)
    return _without_header(source, schema, options)


def _refuse_partial_header(source: Source, schema: Schema) -> None:
    record = source.head[_first_full_record(source.head)]
    cells = [cell.strip() for cell in record.cells]
    if any(names.is_number(cell) or names.is_time(cell) for cell in cells):
        return
    plain = [names.plain(cell) for cell in cells]
    named = {role for role in schema.roles if any(names.strength(n, role) > 1 for n in plain)}
    if named and (missing := [role for role in schema.required if role not in named]):
        raise UnsettledError(
            f"{source.label}, {source.unit} {record.line}: the header {_shown(record)} does not "
            f"name the {' or the '.join(missing)}. Add or rename that column.",
            "If this is no header, use --read header=false. To say which column it is",
            **dict.fromkeys(missing, "NAME"),
        )


def _under_header(source: Source, index: int, schema: Schema, options: ReadOptions) -> Layout:
    above, header, body = source.head[:index], source.head[index], source.head[index + 1 :]
    where = source.label + f", {source.unit} {header.line}" * (header.line != NAMES_LINE)
    given = options.columns.given()
    positions = _given_positions(where, header, len(header.cells), given)
    for role in schema.roles:
        if role not in given:
            position = _position_by_name(where, header, role, set(positions.values()))
            if position is not None:
                positions[role] = position
    if missing := [role for role in schema.required if role not in positions]:
        raise _unknown_columns(where, header, missing)
    for record in above:
        cells = [cell.strip() for cell in record.cells]
        is_full = len(cells) == len(header.cells) and all(cells)
        if is_full and (len(above) > 10 or any(map(names.is_number, cells))):
            raise KpnError(
                f"{source.label}, {source.unit} {record.line}: {_shown(record)} looks like data, "
                f"but the header is on {source.unit} {header.line}. Move the header to the top."
            )
    notes = (
        [f"{len(above)} skipped as a title above the header: {_shown(above[0])}."] if above else []
    )
    # A name may span lines of text, but not rows of a sheet.
    breaks = sum(cell.count("\n") for cell in header.cells) if source.unit == "line" else 0
    layout = Layout(header, header.line + breaks + 1, len(header.cells), positions, tuple(notes))
    if "rating" in schema.roles and "rating" not in given:
        _check_rating_column(where, layout, header, body)
    return layout


def _given_positions(
    where: str, header: Record | None, width: int, given: dict[str, str | None]
) -> dict[str, int]:
    positions: dict[str, int] = {}
    for role, column in given.items():
        if column is None:
            continue
        found = _named(header, column) if header else []
        if not found and column.isdecimal() and 1 <= int(column) <= width:
            found = [int(column) - 1]
        if len(found) != 1:
            advice = f"Give its number, from 1 to {width}."
            if header and not found and not column.isdecimal():
                advice = suggestion(column, [" ".join(c.split())[:40] for c in header.cells[:20]])
            amount = "several columns" if found else "no column"
            raise KpnError(f"{where}: {amount} {quoted(column)}, given as the {role}. {advice}")
        if found[0] in positions.values():
            raise KpnError(
                f"{where}: the column {quoted(column)} is given twice. Give it one role."
            )
        positions[role] = found[0]
    return positions


def _named(header: Record, column: str | None) -> list[int]:
    """The columns with exactly this name, or failing that with the same letters."""
    cells = list(enumerate(header.cells))
    letters = names.plain(column or "")
    return [position for position, cell in cells if cell.strip() == column] or [
        position for position, cell in cells if letters and names.plain(cell) == letters
    ]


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
        if "time" not in layout.positions and _mostly(names.is_time, body, position):
            raise UnsettledError(
                f"{where}: the column {layout.column_name(position)} holds values such as "
                f"{quoted(_cells(body, position)[0])}, which look like times, not ratings.",
                f"If they are ratings, use --read rating={position + 1}. If they are times",
                rating="null",
                time=str(position + 1),
            )
        return
    for position, name in enumerate(header.cells):
        if (
            position not in layout.positions.values()
            and not names.is_never_a_rating(names.plain(name))
            and _mostly(_is_small_number, body, position)
            and not _counts_rows(body, position)
        ):
            raise UnsettledError(
                f"{where}: no column is named as a rating, but {quoted(name)} holds numbers.",
                "To count every row as 1, use --read rating=null. If they are the ratings",
                rating=name.strip(),
            )


def _without_header(source: Source, schema: Schema, options: ReadOptions) -> Layout:
    head = source.head
    where = f"{source.label}, {source.unit} {head[0].line}"
    given = options.columns.given()
    width = Counter(len(record.cells) for record in head).most_common(1)[0][0]
    filled = [p for p in range(min(width, MAX_COLUMNS)) if _cells(head, p)]
    positions = _given_positions(where, None, width, given)
    free = [p for p in filled if p not in positions.values()]
    open_roles = [role for role in schema.roles if role not in given]
    if schema is RATINGS:
        found = _rating_columns(head, free, open_roles, settled=bool(given))
    else:
        roles = schema.required if len(free) == len(schema.required) else schema.roles
        found = dict(zip(roles, free, strict=True)) if len(roles) == len(free) else None
    if found is None:
        raise _unknown_columns(where, head[0], [r for r in open_roles if r != "time"], "NUMBER")
    positions |= found
    if options.header is None and _looks_like_names(head, schema, positions):
        raise UnsettledError(
            f"{where}: {_shown(head[0])} is neither a header that kpn knows, such as "
            f"{','.join(schema.roles[:3])}, nor like the rows below it.",
            "If it is data, correct it or use --read header=false. If it is a header",
            **dict.fromkeys([role for role in positions if role != "time"], "NAME"),
        )
    role_at = {position: role for role, position in positions.items()}
    order = ", ".join(
        role_at.get(position, "(ignored)") for position in sorted({*filled, *role_at})
    )
    return Layout(None, head[0].line, width, positions, (f"No header: read as {order}.",))


def _rating_columns(
    head: list[Record], free: list[int], roles: list[str], settled: bool
) -> dict[str, int] | None:
    """The user and the item come first; a time and a rating are told by their values."""
    ids = [role for role in roles if role in RATINGS.required]
    if len(free) < len(ids):
        return None
    found = dict(zip(ids, free, strict=False))
    rest = free[len(ids) :]
    times = [p for p in rest if _mostly(names.is_time, head, p)]
    others = [p for p in rest if p not in times]
    numbers = [p for p in others if _mostly(names.is_number, head, p)]
    if "time" in roles and times:
        found["time"] = times[0]
    if "rating" in roles and others:
        found["rating"] = others[0]
    unsure = (
        ("time" in roles and len(times) > 1)
        or ("rating" in roles and numbers not in ([], others[:1]))
        or (not settled and any(_mostly(names.is_day_number, head, p) for p in others[:1]))
        # With a column of row numbers in front, the items would pass for ratings.
        or (not settled and len(others) > 1 and _counts_rows(head, free[0]))
        or (not settled and _mostly(names.is_date, head, free[0]))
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
        (cells := _cells(below, p)) and all(map(names.is_number, cells)) for p in positions.values()
    )


def _unknown_columns(
    where: str, record: Record, roles: list[str], value: str = "NAME"
) -> UnsettledError:
    return UnsettledError(
        f"{where}: cannot tell from {_shown(record)} which column is which. Give the table a "
        f"header that names: {', '.join(roles)}.",
        "Or, to say where they are",
        **dict.fromkeys(roles, value),
    )


def _first_full_record(head: list[Record]) -> int:
    return next((i for i, row in enumerate(head) if sum(map(bool, row.cells)) > 1), 0)


def _cells(records: list[Record], position: int) -> list[str]:
    cells = (row.cells[position].strip() for row in records if position < len(row.cells))
    return [cell for cell in cells if cell]


def _mostly(test: Callable[[str], bool], records: list[Record], position: int) -> bool:
    cells = _cells(records, position)
    return 2 * sum(map(test, cells)) > len(cells)


def _is_small_number(cell: str) -> bool:
    return names.is_number(cell) and not names.is_time(cell)


def _counts_rows(records: list[Record], position: int) -> bool:
    cells = _cells(records, position)
    counts = [[str(first + row) for row in range(len(cells))] for first in (0, 1)]
    return len(cells) > 5 and cells in counts


def _shown(record: Record) -> str:
    return quoted(", ".join(record.cells).strip(", "))
