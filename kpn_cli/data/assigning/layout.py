"""Giving each role its column: by the keys, then by the scoring, or else by the usual order."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

from kpn_cli.data import names
from kpn_cli.data.assigning.columns import (
    HINTED,
    Sample,
    claim,
    columns_of,
    is_day_of,
    is_hinted,
    likeliest,
    may_be_rating,
)
from kpn_cli.data.assigning.header import header_index, refuse_data_above, refuse_matrix
from kpn_cli.data.draft import ITEMS, RATINGS, Doubt, Draft
from kpn_cli.data.table import (
    MAX_COLUMNS,
    NAMES_LINE,
    SPARE_ROLES,
    ColumnName,
    Layout,
    Source,
    cells_of,
)
from kpn_cli.errors import Keys, KpnError, Note, quoted, suggestion

_AS_ONES = {"To count every row as 1": Keys(rating=None)}


def assign(source: Source, draft: Draft, partition: Mapping[str, str] | None = None) -> Layout:
    """`partition` has further columns, from the folders' names, with one value for all rows."""
    return _Assignment(source, draft, partition or {}).layout()


class _Assignment:
    """`given` has the roles that keys or guesses settle, and `found` the column of each so far."""

    def __init__(self, source: Source, draft: Draft, partition: Mapping[str, str]) -> None:
        self.source, self.draft, self.schema = source, draft, draft.schema
        self.partition, self.given = partition, draft.columns
        if draft.keys.makes_ratings:
            self.given["rating"] = None
        if self.given.get("time") in partition:
            self.given["time"] = None
        self.index = header_index(source, draft, self.given)
        if self.index is None:
            self.header, self.body = None, source.head
            self.width = Counter(len(record.cells) for record in self.body).most_common(1)[0][0]
        else:
            self.header, self.body = source.head[self.index], source.head[self.index + 1 :]
            self.width = len(self.header.cells)
        titles = self.header.cells if self.header else [""] * min(self.width, MAX_COLUMNS)
        self.columns = columns_of(titles, self.body, source.nested)
        self.top = self.header or source.head[0]
        self.where = source.where(self.top.line)
        self.found: dict[str, Sample] = {}
        self.notes: dict[str, Note] = {}

    def layout(self) -> Layout:
        for role, name in self.given.items():
            self._by_key(role, name)
        first_line = self.top.line
        if self.header:
            self._by_claims()
            # A name may span lines of text, but not rows of a sheet.
            first_line += 1 + "".join(self.header.cells).count("\n") * (self.source.unit == "line")
        else:
            self._by_order()
        constants = self._further_roles() if self.schema is RATINGS else {}
        positions = {role: column.position for role, column in self.found.items()}
        titles = {role: ColumnName(column.title, column.key) for role, column in self.found.items()}
        titles |= {role: ColumnName(name, name) for role, name in constants.items()}
        values = {role: self.partition[name] for role, name in constants.items()}
        return Layout(self.header, first_line, self.width, positions, titles, values, self.notes)

    def _unassigned(self) -> list[str]:
        return [role for role in self.schema.roles if role not in {*self.given, *self.found}]

    def _free(self) -> list[Sample]:
        """The columns without a role that describe the row: not a nested `shop.rating`, say.

        Those in one object or list with the item do.
        """
        parents = {"", self.found["item"].parent if "item" in self.found else ""}
        return [c for c in self.columns if c not in self.found.values() and c.parent in parents]

    def _doubt(
        self, problem: str, choices: Mapping[str, Keys], guess: Mapping[str, Sample | None]
    ) -> None:
        # Naming the columns of a matrix would only misread it.
        refuse_matrix(self.source, self.schema)
        keys: dict[str, Any] = {role: column and column.key for role, column in guess.items()}
        # A column's number, unlike its name, does not say that there is a header.
        is_numbered = any((keys.get(role) or "").isdecimal() for role in RATINGS.required)
        if is_numbered and self.header and not self._is_header_sure():
            keys["header"] = True
        self.draft.doubt(Doubt(f"{self.where}: {problem}", choices, keys))
        self.given |= self.draft.columns
        self.found = {role: column for role, column in {**self.found, **guess}.items() if column}

    def _by_key(self, role: str, name: str | None) -> None:
        if name is None:
            return
        positions = self.header.positions_of(name) if self.header else []
        if not positions and name.isdecimal() and 1 <= int(name) <= len(self.columns):
            positions = [int(name) - 1]
        if len(positions) != 1:
            advice = f"Give its number, from 1 to {len(self.columns)}."
            if self.header and not positions and not name.isdecimal():
                titles = [" ".join(column.title.split())[:40] for column in self.columns[:20]]
                advice = suggestion(name, titles)
            amount = "several columns" if positions else "no column"
            raise KpnError(f"{self.where}: {amount} {quoted(name)}, given as the {role}. {advice}")
        for other in (r for r, column in self.found.items() if column.position == positions[0]):
            raise KpnError(
                f"{self.where}: the column {quoted(name)} is given twice, as the {other} and as "
                f"the {role}. Give it one role."
            )
        self.found[role] = self.columns[positions[0]]

    def _is_header_sure(self) -> bool:
        is_named = any(name and not name.isdecimal() for name in self.given.values())
        is_declared = self.top.line == NAMES_LINE or self.draft.keys.header or is_named
        return bool(is_declared) or self.draft.is_header(self.top)

    def _by_claims(self) -> None:
        assert self.index is not None
        is_sure = self._is_header_sure()
        # In a row that may be data, a short name such as `email` is no better than a hint.
        too_weak = HINTED if is_sure else 1
        for role in [role for role in self._unassigned() if role in self.schema.required]:
            self._by_claim(role, too_weak)
        if missing := [role for role in self.schema.required if role not in self.found]:
            # The entry also shows an id that only a hint gave, for the user to check.
            hinted = {
                r: c for r, c in self.found.items() if r not in self.given and claim(c, r) == HINTED
            }
            guess = self._guessed_ids(missing, self.columns)
            self._doubt(
                f"the header {self.top} does not name the {' or the '.join(missing)}. "
                "Add or rename that column.",
                ({} if is_sure else {"If this is no header": Keys(header=False)})
                | {"To say which column it is": Keys(**dict.fromkeys(missing, "NAME"))},
                guess and guess | hinted,
            )
        if self.schema is RATINGS:
            self._check_user()
        for role in self._unassigned():
            self._by_claim(role, HINTED if role in RATINGS.required else 0)
        refuse_data_above(self.source, self.index)
        if self.index:
            title = f"{self.index} skipped as a title above the header: {self.source.head[0]}."
            self.notes["title"] = Note(title)
        if self.schema is RATINGS and "rating" not in self.given:
            self._check_rating()

    def _by_claim(self, role: str, too_weak: float) -> None:
        """A claim that is `too_weak` counts only if one column alone hints at many such ids."""
        claims = {column: claim(column, role) for column in self._free()}
        highest = max(claims.values(), default=0)
        best = [column for column in claims if claims[column] == highest > 0]
        hinted = [column for column in claims if is_hinted(column, role)]
        is_evident = self.schema is RATINGS and len(hinted) == 1 and hinted[0].distinct > 2
        if not best or (highest <= too_weak and not is_evident):
            return
        # Of `movie` and `movieId`, the id counts.
        with_ending = names.id_name([column.name for column in best])
        best = [column for column in best if column.name == with_ending] or best
        chosen = self.found[role] = (likeliest(role, best) if best[1:] else None) or best[0]
        if not all(c is chosen or (role == "time" and is_day_of(c, chosen)) for c in best):
            rivals = " and ".join(quoted(column.title) for column in best[:4])
            choices = {"To choose": Keys(**{role: "NAME"})}
            self._doubt(f"{rivals} could each be the {role}.", choices, {role: chosen})

    def _guessed_ids(self, roles: list[str], columns: list[Sample]) -> dict[str, Sample]:
        """A column for each of these roles, or none at all. One that a name hints at goes first."""
        if self.schema is not RATINGS:
            return {}
        free = [column for column in columns if column not in self.found.values()]
        free = [c for c in free if all(names.strength(c.name, r) < 2 for r in ("rating", "time"))]
        guess: dict[str, Sample] = {}
        for role in sorted(roles, key=lambda r: not any(names.hints_at(c.title, r) for c in free)):
            if not (column := likeliest(role, [c for c in free if c not in guess.values()])):
                return {}
            guess[role] = column
        return guess

    def _check_user(self) -> None:
        """Where rows lack the user, another id of the users that all rows have serves better."""
        user, item = self.found["user"], self.found["item"]
        if "user" in self.given or self.draft.keys.incomplete == "drop":
            return
        without_user = [record for record in self.body if not cells_of([record], user.position)]
        # A session is a poor user, and serves only where few rows have a better one.
        least = 1 if user.filled < 0.5 else 2
        rivals = [c for c in self._free() if c.filled == 1 and c.distinct > user.distinct]
        fuller = likeliest("user", [c for c in rivals if names.hints_at(c.title, "user") >= least])
        if fuller and cells_of(without_user, item.position):
            problem = (
                f"{self.source.label}: the user is missing from {1 - user.filled:.0%} of the first "
                f"rows of {quoted(user.title)}, but {quoted(fuller.title)} has one in each."
            )
            keys = Keys(user=fuller.key)
            self.draft.doubt(Doubt(problem, {"To take that column": keys}, keys.values, True))
            self.found["user"] = fuller

    def _check_rating(self) -> None:
        """Takes no times or prices for ratings, and passes over none under an unknown name."""
        rating, others = self.found.get("rating"), self._free()
        is_log = any(claim(column, role) for column in others for role in ("count", "event"))
        if rating and "time" not in self.found and rating.holds_times:
            self._doubt_rating_or_time(rating, "look like times, not ratings")
        elif rating:
            if (
                claim(rating, "rating") == 1
                and is_log
                and rating.cells
                and not rating.could_be_stars
            ):
                self._doubt(
                    f"{quoted(rating.title)} holds values such as {quoted(rating.cells[0])}, "
                    "which may be no ratings.",
                    _AS_ONES | {"If they are the ratings": Keys(rating=rating.key)},
                    {"rating": None},
                )
        elif numbers := [column for column in others if may_be_rating(column, is_log)]:
            hinted = [column for column in numbers if names.hints_at(column.title, "rating")]
            is_sole = len(numbers) == 1 and (len(others) == 1 or numbers[0].could_be_stars)
            guess = likeliest("rating", hinted or (numbers if is_sole and not is_log else []))
            shown = [guess] if guess else numbers[:4]
            key, verb = ("NAME", "hold") if shown[1:] else (shown[0].key, "holds")
            self._doubt(
                f"no column is named as a rating, but "
                f"{', '.join(quoted(column.title) for column in shown)} {verb} numbers.",
                _AS_ONES | {"If they are the ratings": Keys(rating=key)},
                {"rating": guess},
            )

    def _doubt_rating_or_time(self, column: Sample, why: str) -> None:
        number = column.position + 1
        self._doubt(
            f"{ColumnName(column.title, column.key)} holds values such as "
            f"{quoted(column.cells[0])}, which {why}.",
            {
                "If they are ratings": Keys(rating=number),
                "If they are times": Keys(rating=None, time=number),
            },
            {"rating": None, "time": column},
        )

    def _by_order(self) -> None:
        roles, free = self._unassigned(), [column for column in self._free() if column.cells]
        if self.schema is RATINGS:
            is_settled = self._ratings_by_order(roles, free)
        else:
            order = self.schema.required if len(free) == len(self.schema.required) else roles
            is_settled = (
                len(free) >= len(roles) if self.schema is ITEMS else len(free) == len(order)
            )
            self.found |= zip(roles if self.schema is ITEMS else order, free, strict=False)
        if not is_settled:
            self._doubt_order(roles, free)
        if self.draft.keys.header is None and self._looks_like_names():
            named = Keys(**{role: "NAME" for role in self.found if role != "time"})
            self._doubt(
                f"{self.top} is neither a header that kpn knows, such as "
                f"{','.join(self.schema.roles[:3])}, nor like the rows below it.",
                {"If it is data": Keys(header=False), "If it is a header": named},
                {},
            )
        role_of = {column: role for role, column in self.found.items()}
        shown = [role_of.get(c, "(ignored)") for c in self.columns if c.cells or c in role_of]
        note: list[object] = [f"No header: read as {', '.join(shown)}."]
        user, item = self.found.get("user"), self.found.get("item")
        if user and item and user.cells and item.cells:
            note += [f" So {quoted(user.cells[0])} is a user, and {quoted(item.cells[0])} an item."]
            if self.schema is RATINGS and "user" in roles and "item" in roles:
                swapped = Keys(user=item.position + 1, item=user.position + 1)
                note += [" To swap them, use ", swapped, "."]
        self.notes[f"no header: {shown}"] = Note(*note)

    def _ratings_by_order(self, roles: list[str], free: list[Sample]) -> bool:
        """The user and the item come first; a time and a rating are told by their values."""
        ids = [role for role in roles if role in RATINGS.required]
        if len(free) < len(ids) or any(c.mostly(names.is_date) for c in free[: len(ids)]):
            return False
        found = dict(zip(ids, free, strict=False))
        times = [column for column in free[len(ids) :] if column.holds_times]
        others = [column for column in free[len(ids) :] if column not in times]
        large = [column for column in others if column.mostly(names.is_time)]
        rating, doubtful = self.found.get("rating"), []
        if "rating" in roles and others:
            rating = found["rating"] = others[0]
            doubtful += [rating] if rating.mostly(names.is_day_number) else []
        if "time" in roles and not times:
            # Only a rating before them tells that large numbers are not the ratings.
            times = large
            doubtful += [c for c in large if rating is None or c.position <= rating.position]
        if "time" in roles and times:
            found["time"] = times[0]
        numbers = [c for c in others[1:] if c not in large and c.mostly(names.is_number)]
        if not doubtful and (
            ("time" in roles and len(times) > 1)
            or ("rating" in roles and numbers)
            # With a column of row numbers in front, the users would pass for items.
            or (ids and len(others) > ("rating" in roles) and free[0].holds_row_numbers)
        ):
            return False
        self.found |= found
        if doubtful:
            self._doubt_rating_or_time(doubtful[0], "could be ratings or times")
        return True

    def _doubt_order(self, roles: list[str], free: list[Sample]) -> None:
        times = [column for column in free if column.holds_times and "time" in roles]
        rest = [column for column in free if column not in times and not column.holds_row_numbers]
        ids = self._guessed_ids([role for role in roles if role in RATINGS.required], rest)
        stars = [column for column in rest if column.could_be_stars and column not in ids.values()]
        others = {"rating": next(iter(stars), None), "time": next(iter(times), None)}
        asked = [role for role in roles if role != "time"]
        self._doubt(
            f"cannot tell from {self.top} which column is which. Give the table a header that "
            f"names: {', '.join(asked)}.",
            {"Or, to say where they are": Keys(**dict.fromkeys(asked, "NUMBER"))},
            {**ids, **{role: others[role] for role in roles if role in others and ids}},
        )

    def _looks_like_names(self) -> bool:
        first = [cell.strip() for cell in self.top.cells]
        words = {p for p, c in enumerate(first) if not (names.is_number(c) or names.is_time(c))}
        measures = {c.position for r, c in self.found.items() if r in ("rating", "rank", "time")}
        if measures:
            return measures <= words and all(first[position] for position in measures)
        below = (cells_of(self.body[1:], column.position) for column in self.found.values())
        return len(words) == len(first) > 1 and any(
            c and all(map(names.is_number, c)) for c in below
        )

    def _further_roles(self) -> dict[str, str]:
        """Adds the events, the names and the spare roles. Returns those that the partition has."""
        keys, partition, constants = self.draft.keys, self.partition, {}
        dates = [
            n for n, v in partition.items() if names.is_whole_date(v) or names.is_recent_moment(v)
        ]
        if keys.columns.time in partition:
            constants["time"] = str(keys.columns.time)
        elif dates and "time" in self._unassigned():
            constants["time"] = dates[0]
        if keys.events and keys.events.column in partition:
            constants["event"] = keys.events.column
        elif keys.events:
            self._by_key("event", keys.events.column)
        self._by_key("name", keys.name_column)
        # Where no rating or key says what a row means, unused counts and events may.
        rating = self.found.get("rating")
        is_rated = rating and any(cell.strip("0.,-") for cell in rating.cells)
        is_open = not (is_rated or keys.events or self.draft.typed.columns.rating is None)
        spare = ["count", "event"] * is_open + ["name"] * (
            self.draft.finds_names and not keys.items
        )
        for role in spare if self.header else ():
            claims = {column: claim(column, role) for column in self._free() if column.cells}
            if any(claims.values()):
                self.found[SPARE_ROLES[role]] = max(claims, key=claims.__getitem__)
        events = [name for name in partition if names.strength(names.plain(name), "event")]
        if events and is_open and SPARE_ROLES["event"] not in self.found:
            constants[SPARE_ROLES["event"]] = events[0]
        return constants
