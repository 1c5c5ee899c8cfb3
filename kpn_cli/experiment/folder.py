"""A run's folder: who may write to it, and which of its files are kpn's."""

import contextlib
import json
import re
import shutil
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

from filelock import FileLock, Timeout

from kpn_cli.errors import Argument, KpnError
from kpn_cli.experiment import stored
from kpn_cli.experiment.manifest import FORMAT_VERSION, Manifest, read_manifest
from kpn_cli.experiment.stored import StoredSplit
from kpn_cli.files import PARTIAL_SUFFIX, file_name, remove_partials, write_file

COMMANDS = "commands.json"
_OWN_NAMES = (
    "manifest.json",
    "metrics.csv",
    COMMANDS,
    "report.html",
    "tables",
    "figures",
    "splits",
)
_SOURCES = ("manifest.json", "metrics.csv", COMMANDS, "splits/.gitignore")
_PAIRS = (("tables", ".tex", ".csv"), ("figures", ".svg", ".pdf"))


def _files_of(split: Path) -> list[Path]:
    return [split / name for name in (*StoredSplit(split).files(), stored.SIZES)]


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._ledger, self._unfinished = path / ".kpn-files", path / f".splits{PARTIAL_SUFFIX}"
        self._damage: dict[Path, Path | None] = {}

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """Keeps other commands from writing. The lock ends with the process, however it ends."""
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            lock = FileLock(self.path / ".kpn-lock").acquire(blocking=False)
        except Timeout:
            raise KpnError(
                f"another kpn is at work in {self.path}. Wait for it, or choose another ",
                Argument("out"),
                ".",
            ) from None
        with lock:
            self._restore_ledger()
            remove_partials(self._written_files())
            shutil.rmtree(self._unfinished, ignore_errors=True)
            try:
                yield
            finally:
                shutil.rmtree(self._unfinished, ignore_errors=True)

    def manifest(self) -> Manifest | None:
        path = self.path / "manifest.json"
        return read_manifest(path) if path.exists() else None

    def write_manifest(self, manifest: Manifest) -> None:
        self.write("manifest.json", json.dumps(manifest, indent=1, ensure_ascii=False) + "\n")

    def owns(self, path: Path) -> bool:
        return any(path.resolve().is_relative_to((self.path / n).resolve()) for n in _OWN_NAMES)

    def refuse_if_foreign(self) -> None:
        """A user's own files must not be mistaken for kpn's, and replaced."""
        # A copy of a run may have lost the hidden ledger.
        with contextlib.suppress(KpnError):
            if self._ledger.exists() or self.manifest():
                return
        for name in _OWN_NAMES:
            if (self.path / name).exists():
                raise KpnError(
                    f"{self.path} holds {name}, which no kpn run wrote. Choose another ",
                    Argument("out"),
                    ".",
                )

    def write(self, name: str, content: str | bytes) -> None:
        """Writes a file, by its path within the folder, and notes that it is kpn's."""
        if name not in self._written():
            with self._ledger.open("a", encoding="utf-8") as ledger:
                # The line break comes first, in case a full disk cut the last name short.
                ledger.write(f"\n{name}")
        write_file(self.path / name, content)

    def _restore_ledger(self) -> None:
        """A copy of a run may lack the hidden ledger. A report's files come in pairs."""
        if self._ledger.exists() or not (self.path / "manifest.json").exists():
            return
        # Up to 0.2.0, the table of all datasets is across_datasets.
        stems = ("tables/comparison", "tables/across_datasets")
        names = ["report.html", *(stem + suffix for stem in stems for suffix in (".csv", ".tex"))]
        for folder, one, other in _PAIRS:
            for file in self.path.glob(f"{folder}/*/*{one}"):
                if (twin := file.with_suffix(other)).exists():
                    names += [path.relative_to(self.path).as_posix() for path in (file, twin)]
        self._ledger.write_text("\n".join(names), "utf-8")

    def _written(self) -> list[str]:
        text = self._ledger.read_text("utf-8", "replace") if self._ledger.exists() else ""
        return [name for name in text.splitlines() if name]

    def _written_files(self) -> list[Path]:
        """The folder may have come from someone else, so a name that leads out of it is ignored."""
        root = self.path.resolve()
        files = (root / name for name in self._written())
        return [file for file in files if file.parent.resolve().is_relative_to(root)]

    def split(self, dataset: str, seed: int) -> StoredSplit:
        return StoredSplit(self.path / "splits" / file_name(dataset) / f"seed-{seed}")

    def _split_folders(self) -> list[Path]:
        found = self.path.glob("splits/*/seed-*")
        return sorted(one for one in found if re.fullmatch(r"seed-\d+", one.name) and one.is_dir())

    @cached_property
    def _format_version(self) -> int:
        manifest = self.manifest()
        return manifest["format_version"] if manifest else FORMAT_VERSION

    def damage(self, split: StoredSplit) -> Path | None:
        """Checks each split once. One of another format than the run's counts as damaged."""
        if split.folder not in self._damage:
            self._damage[split.folder] = split.damage(self._format_version)
        return self._damage[split.folder]

    def finished_splits(self) -> list[StoredSplit]:
        """The sound ones, by dataset name and seed. A user's copy of one does not count."""
        sound = (one for one in map(StoredSplit, self._split_folders()) if not self.damage(one))
        found = {one.key: one for one in sound if one.folder == self.split(*one.key).folder}
        return [found[key] for key in sorted(found)]

    def held(self) -> list[tuple[str, int]]:
        """Every dataset and seed that has results here, sound or not."""
        pairs = {one: (one.parent.name, int(one.name[5:])) for one in self._split_folders()}
        with contextlib.suppress(KpnError):
            for one in (self.manifest() or {"splits": []})["splits"]:
                key = one["dataset"], one["seed"]
                pairs[self.split(*key).folder] = key
        return sorted(pairs.values())

    def unfinished_split(self, number: int) -> StoredSplit:
        """A place to build a split in. It goes with the lock, unless `finish` moves it."""
        folder = self._unfinished / str(number)
        folder.mkdir(parents=True)
        return StoredSplit(folder)

    def journal(self, experiment: str, seed: int) -> Path:
        """Where a search notes its steps, until the run is finished."""
        return self.path / f".kpn-search-{experiment}-{seed}"

    def remove_journals(self) -> None:
        for file in self.path.glob(".kpn-search-*"):
            file.unlink()

    def finish(self, built: StoredSplit) -> None:
        target = self.split(*built.key).folder
        if not (self.path / "splits/.gitignore").exists():
            self.write("splits/.gitignore", "*\n")
        built.seal()
        target.mkdir(parents=True, exist_ok=True)
        # A split is finished once it has all its files, so no old one may stand in for a new one.
        for file in _files_of(target):
            file.unlink(missing_ok=True)
        for name in built.files():
            (built.folder / name).rename(target / name)
        self._damage[target] = None

    def remove_derived(self) -> None:
        """Removes the report, and the tables and figures that kpn wrote."""
        sources = [self.path.resolve() / name for name in _SOURCES]
        self._remove([file for file in self._written_files() if file not in sources])
        self._ledger.write_text("\n".join(_SOURCES), "utf-8")

    def clear(self) -> None:
        """Removes all that kpn wrote. The manifest goes last, so that no split is left without."""
        self.remove_derived()
        root = self.path.resolve()
        splits = [root / one.relative_to(self.path) for one in self._split_folders()]
        self._remove([file for split in splits for file in _files_of(split)])
        self._remove([root / name for name in reversed(_SOURCES)])
        self._damage.clear()
        self._format_version = FORMAT_VERSION

    def _remove(self, files: list[Path]) -> None:
        """Also the folders that this leaves empty."""
        root = self.path.resolve()
        for file in filter(Path.is_file, files):
            file.unlink()
            with contextlib.suppress(OSError):
                for parent in file.relative_to(root).parents[:-1]:
                    (root / parent).rmdir()
