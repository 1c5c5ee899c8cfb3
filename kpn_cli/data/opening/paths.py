"""The files that a dataset's `path`, `train` or `test` stands for."""

import glob
import os
import re
from pathlib import Path
from urllib.parse import unquote

from kpn_cli.data.opening.archives import SIDE_FILES
from kpn_cli.errors import KpnError


def files_of(paths: Path | tuple[Path, ...] | None) -> list[Path]:
    """In the order given, and a pattern's by name. A file that comes up again is read once."""
    found: dict[str, Path] = {}
    for path in (paths,) if isinstance(paths, Path) else paths or ():
        for file in _matches(path):
            found.setdefault(os.path.realpath(file), file)
    return list(found.values())


def _matches(path: Path) -> list[Path]:
    # What exists is taken as it is spelt: a folder may well be called "data [2024]".
    root = next((part for part in (path, *path.parents) if os.path.lexists(part)), Path())
    pattern = str(path.relative_to(root))
    if not re.search(r"[*?]|\[.+\]", pattern):
        return _files_in(path) if os.path.isdir(path) else [path]  # noqa: PTH112 (never raises)
    names = glob.glob(pattern, root_dir=root, recursive=True)  # noqa: PTH207 (skips hidden files)
    found = [root / name for name in sorted(names, key=_natural)]
    files = [file for file in found if file.is_file()] or [
        file for folder in found if folder.is_dir() for file in _files_in(folder)
    ]
    if not files:
        raise KpnError(f"No file matches {path}. Check the path.")
    return files


def _files_in(folder: Path) -> list[Path]:
    """At any depth. Spark and Hive start the names of their side files with _ or a dot."""
    if (folder / "_delta_log").is_dir():
        raise KpnError(
            f"{folder} is a Delta table, whose files may hold rows that were since deleted. "
            "Export it as Parquet."
        )
    names = glob.glob("**", root_dir=folder, recursive=True)  # noqa: PTH207 (skips hidden files)
    files = [
        folder / name
        for name in sorted(names, key=_natural)
        if (folder / name).is_file()
        and not any(part.lower().startswith(("_", *SIDE_FILES)) for part in Path(name).parts)
    ]
    if not files:
        raise KpnError(f"{folder} is a folder with no data file in it. Check the path.")
    return files


def partitions(files: list[Path]) -> list[dict[str, str]]:
    """For each file, the columns that its folders' names hold, as in date=2024-01-21.

    A column that is the same for all the files is left out.
    """
    found = []
    for file in files:
        pairs = (folder.partition("=") for folder in file.parent.parts)
        columns = {name: unquote(value) for name, equals, value in pairs if equals}
        if {"year", "month", "day"} <= columns.keys():
            date = "-".join(columns.pop(part).zfill(2) for part in ("year", "month", "day"))
            columns.setdefault("date", date)
        found.append(columns)
    shared = set.intersection(*(set(columns.items()) for columns in found))
    return [dict(pair for pair in one.items() if pair not in shared) for one in found]


def _natural(name: str) -> tuple[list[str | int], str]:
    """Puts part-2 before part-10, alike on every system."""
    parts = re.split(r"(\d+)", Path(name).as_posix())
    return [int(part) if at % 2 else part for at, part in enumerate(parts)], name
