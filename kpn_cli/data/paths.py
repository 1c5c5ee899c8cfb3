"""The files that a dataset's `path`, `train` or `test` stands for."""

import glob
import os
import re
from pathlib import Path

from kpn_cli.config.datasets import DatasetSpec
from kpn_cli.errors import KpnError


def files_of(paths: Path | tuple[Path, ...] | None) -> list[Path]:
    """In the order given, and a pattern's by name. A file that comes up again is read once."""
    found: dict[str, Path] = {}
    for path in (paths,) if isinstance(paths, Path) else paths or ():
        for file in _matches(path):
            found.setdefault(os.path.realpath(file), file)
    return list(found.values())


def own_files(spec: DatasetSpec) -> list[Path]:
    """Every file that a dataset's keys name."""
    parts = (spec.path, spec.train, spec.test, spec.items.path if spec.items else None)
    return [file for part in parts for file in files_of(part)]


def _matches(path: Path) -> list[Path]:
    # What exists is taken as it is spelt: a folder may well be called "data [2024]".
    root = next((part for part in (path, *path.parents) if os.path.lexists(part)), Path())
    pattern = str(path.relative_to(root))
    if not re.search(r"[*?]|\[.+\]", pattern):
        return [path]
    names = glob.glob(pattern, root_dir=root, recursive=True)  # noqa: PTH207 (skips hidden files)
    files = [root / name for name in sorted(names, key=_natural) if (root / name).is_file()]
    if not files:
        raise KpnError(f"No file matches {path}. Check the path.")
    return files


def _natural(name: str) -> tuple[list[str | int], str]:
    """Puts part-2 before part-10, alike on every system."""
    parts = re.split(r"(\d+)", Path(name).as_posix())
    return [int(part) if at % 2 else part for at, part in enumerate(parts)], name
