"""One reading from several files, each with its own form and header."""

import re
from collections import Counter
from pathlib import Path

from kpn_cli.config.datasets import ReadOptions
from kpn_cli.data.paths import partitions
from kpn_cli.data.rating_files import (
    NoRatingsError,
    Reading,
    joined_spare,
    read_ratings,
    refuse_unused,
)
from kpn_cli.data.ratings import Ratings
from kpn_cli.errors import KpnError

_DROPPED = re.compile(r"([\d,]+) (dropped as [^,.]*)(.*)")


def read_files(files: list[Path], options: ReadOptions, alone: bool) -> Reading:
    """`alone` is false for a part of a given split, whose other part may use a key."""
    if len(files) == 1:
        return read_ratings(files[0], options, alone=alone)
    readings, empty = {}, []
    for file, partition in zip(files, partitions(files), strict=True):
        try:
            readings[file] = read_ratings(file, options, alone=False, partition=partition)
        except NoRatingsError:
            empty.append(file)
    if not readings:
        raise KpnError(f"None of the {len(files):,} files, such as {files[0]}, has a rating.")
    for role in ("rating", "time"):
        by_lack = {one.how[f"{role} column"] == "none": file for file, one in readings.items()}
        if len(by_lack) > 1:
            raise KpnError(
                f"{by_lack[False]} has a {role} column, but {by_lack[True]} has none. Add it, "
                f"or ignore them all with `columns: {{{role}: null}}`."
            )
    parts = list(readings.values())
    if alone:
        refuse_unused([part.unused for part in parts])
    notes = _joined_notes(readings)
    notes += [f"{len(empty):,} file(s), such as {file.name}, have no rows." for file in empty[:1]]
    names: Counter[tuple[str, str]] = Counter()
    for part in parts:
        names.update(part.names)
    return Reading(
        Ratings.joined([part.ratings for part in parts]),
        {"files": f"{len(files):,}, of which the first is {next(iter(readings))}"} | parts[0].how,
        tuple(notes),
        frozenset.intersection(*(part.integer_ids for part in parts)),
        names,
        joined_spare(parts),
        {k: why for k, why in parts[0].unused.items() if all(k in part.unused for part in parts)},
    )


def _joined_notes(readings: dict[Path, Reading]) -> list[str]:
    """Each kind of note once, from its first file, with the drops of all the files added up."""
    kinds: dict[str, list[tuple[Path, str]]] = {}
    for file, reading in readings.items():
        for note in reading.notes:
            kind = drop[2] if (drop := _DROPPED.match(note)) else re.split(r"\. |'", note)[0]
            kinds.setdefault(kind, []).append((file, note))
    notes = []
    for kind, found in kinds.items():
        (file, note), drops = found[0], [_DROPPED.match(note) for _, note in found]
        if total := sum(int(drop[1].replace(",", "")) for drop in drops if drop):
            notes.append(f"{total:,} {kind}, in {len(found):,} file(s) from {file.name} on.")
        else:
            notes.append(f"{len(found):,} file(s), such as {file.name}: {note}")
    return notes
