"""The first three stages in turn, for one table of ratings or for several files."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from kpn_cli.config.datasets import DatasetSpec, ReadOptions
from kpn_cli.data.assigning.layout import assign
from kpn_cli.data.draft import Draft
from kpn_cli.data.names import GUEST_IDS
from kpn_cli.data.opening.files import open_file
from kpn_cli.data.opening.paths import partitions
from kpn_cli.data.parsing.complete import releasing_memory
from kpn_cli.data.parsing.rows import NoRowsError, Reading, parse
from kpn_cli.data.ratings import GUEST, Rows
from kpn_cli.data.table import Dropped, Source
from kpn_cli.errors import Keys, KpnError, Note


def read_source(
    source: Source, draft: Draft, alone: bool, partition: Mapping[str, str] | None = None
) -> Reading:
    if not source.head:
        raise NoRowsError(f"{source.label} is empty. Give it one row for each rating.")
    with releasing_memory():
        return parse(source, assign(source, draft, partition), draft, alone)


def read_ratings(path: Path, options: ReadOptions, label: str | None = None) -> Reading:
    """One file whose keys are known, so that any doubt is an error."""
    draft = Draft(DatasetSpec(name="ratings", path=path, **dict(options)))
    return read_source(open_file(path, draft, label), draft, alone=True)


def read_files(
    files: list[Path],
    draft: Draft,
    alone: bool,
    opener: Callable[[Path, Draft], Source] = open_file,
) -> Reading:
    """Each file has its own form and header. A part of a given split is not `alone`."""
    if len(files) == 1:
        return read_source(opener(files[0], draft), draft, alone)
    readings, empty = {}, []
    for file, partition in zip(files, partitions(files), strict=True):
        try:
            readings[file] = read_source(opener(file, draft), draft, False, partition)
        except NoRowsError:
            empty.append(file)
    if not readings:
        raise KpnError(f"None of the {len(files):,} files, such as {files[0]}, has a rating.")
    for role in ("rating", "time"):
        has = {role in reading.columns: file for file, reading in readings.items()}
        if len(has) > 1 and getattr(draft.keys.columns, role) is not None:
            problem = f"{has[True]} has a {role} column, but {has[False]} has none. Add it."
            raise KpnError(problem, " To ignore them all, use ", Keys(**{role: None}), ".")
    (first_file, first), parts = next(iter(readings.items())), list(readings.values())
    notes, names = _joined_notes(readings), Counter[tuple[str, str]]()
    if empty:
        notes["no rows"] = Note(f"{len(empty):,} file(s), such as {empty[0].name}, have no rows.")
    spare: dict[str, list[pa.Array]] = {}
    for part in parts:
        names.update(part.names)
        for role, column in part.spare.items():
            spare.setdefault(role, []).extend(column.chunks)
    return replace(
        first,
        rows=Rows.concatenated([part.rows for part in parts]),
        description={"files": f"{len(files):,}, of which the first is {first_file}"}
        | first.description,
        notes=notes,
        guests=_joined([part.guests for part in parts]),
        columns={role: name for part in reversed(parts) for role, name in part.columns.items()},
        integer_ids=frozenset.intersection(*(part.integer_ids for part in parts)),
        names=names,
        spare={role: pa.chunked_array(chunks) for role, chunks in spare.items()},
        unused={k: why for k, why in first.unused.items() if all(k in p.unused for p in parts)},
    )


def _joined(parts: list[Rows | None]) -> Rows | None:
    return Rows.concatenated(filled) if (filled := [part for part in parts if part]) else None


def _joined_notes(readings: dict[Path, Reading]) -> dict[str, Note]:
    """Each kind of note once, from its first file, with the drops of all the files added up."""
    notes: dict[str, Note] = {}
    for kind in dict.fromkeys(kind for reading in readings.values() for kind in reading.notes):
        found = {file: one.notes[kind] for file, one in readings.items() if kind in one.notes}
        file, note = next(iter(found.items()))
        if isinstance(note, Dropped):
            rows = sum(one.rows for one in found.values() if isinstance(one, Dropped))
            notes[kind] = Dropped(rows, note.why, f"in {len(found):,} file(s) from {file.name} on")
        else:
            notes[kind] = Note(f"{len(found):,} file(s), such as {file.name}: ", note)
    return notes


def without_ids(reading: Reading, side: str, ids: Collection[str]) -> Reading:
    """Without the rows of these users or items, as `drop_users` and `drop_items` name them."""
    known, codes = reading.rows.side(side)
    unwanted = set(ids)
    if not unwanted or unwanted.isdisjoint(known):
        return reading
    dropped = np.array([one in unwanted for one in known])[codes]
    if dropped.all():
        raise KpnError(f"`drop_{side}s` leaves no {side}. Remove some of its ids.")
    note = Dropped(int(dropped.sum()), f"rows of the {side}s in `drop_{side}s`")
    guests, notes = reading.guests, reading.notes | {f"drop_{side}s": note}
    if side == "user":
        is_guest = np.array([one in unwanted and one.lower() in GUEST_IDS for one in known])[codes]
        rows = reading.rows.subset(is_guest)
        guests = _joined([guests, replace(rows, user_ids=[GUEST], users=0 * rows.users)])
    return replace(reading.subset(~dropped), notes=notes, guests=guests)
