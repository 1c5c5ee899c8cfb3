"""A run's folder: who may write to it, and which of its files are kpn's."""

import contextlib
import json
import re
import shutil
from collections.abc import Iterator
from pathlib import Path

from filelock import FileLock, Timeout

from kpn_cli.errors import KpnError
from kpn_cli.experiment import stored
from kpn_cli.experiment.manifest import Manifest, read_manifest
from kpn_cli.experiment.stored import StoredSplit
from kpn_cli.files import PARTIAL_SUFFIX, file_name, remove_partials, write_file

_OWN_NAMES = ("manifest.json", "metrics.csv", "report.html", "tables", "figures", "splits")
# Each split's last file: the sizes of the others, which show a copy that was cut short.
_SIZES = "sizes.json"
_SPLIT_FILES = (*stored.FILES, _SIZES)


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._ledger, self._unfinished = path / ".kpn-files", path / f".splits{PARTIAL_SUFFIX}"

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """Keeps other commands from writing. The lock ends with the process, however it ends."""
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            lock = FileLock(self.path / ".kpn-lock").acquire(blocking=False)
        except Timeout:
            raise KpnError(
                f"another kpn is at work in {self.path}. Wait for it, or choose another --out."
            ) from None
        with lock:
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

    def refuse_if_foreign(self) -> None:
        """A user's own files must not be mistaken for kpn's, and replaced."""
        # A copy of a run may have lost the hidden ledger.
        with contextlib.suppress(KpnError):
            if self._ledger.exists() or self.manifest():
                return
        for name in _OWN_NAMES:
            if (self.path / name).exists():
                raise KpnError(
                    f"{self.path} holds {name}, which no kpn run wrote. Choose another --out."
                )

    def write(self, name: str, content: str | bytes) -> None:
        """Writes a file, by its path within the folder, and notes that it is kpn's."""
        if name not in self._written():
            with self._ledger.open("a", encoding="utf-8") as ledger:
                # The line break comes first, in case a full disk cut the last name short.
                ledger.write(f"\n{name}")
        write_file(self.path / name, content)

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

    def finished_splits(self) -> list[StoredSplit]:
        """By dataset name and seed, whatever order they were run in."""
        found = {}
        for one in map(StoredSplit, self.path.glob("splits/*/seed-*")):
            # A damaged split, or a user's copy of one, does not count.
            with contextlib.suppress(FileNotFoundError, NotADirectoryError, ValueError, KeyError):
                is_whole = json.loads((one.folder / _SIZES).read_bytes()) == _sizes(one)
                if is_whole and one.folder == self.split(*one.key).folder:
                    found[one.key] = one
        return [found[key] for key in sorted(found)]

    def unfinished_split(self, number: int) -> StoredSplit:
        """A place to build a split in. It goes with the lock, unless `finish` moves it."""
        folder = self._unfinished / str(number)
        folder.mkdir(parents=True)
        return StoredSplit(folder)

    def finish(self, built: StoredSplit) -> None:
        target = self.split(*built.key).folder
        if not (self.path / "splits/.gitignore").exists():
            self.write("splits/.gitignore", "*\n")
        write_file(built.folder / _SIZES, json.dumps(_sizes(built)))
        target.mkdir(parents=True, exist_ok=True)
        # A split is finished once it has all its files, so no old one may stand in for a new one.
        for name in _SPLIT_FILES:
            (target / name).unlink(missing_ok=True)
        for name in _SPLIT_FILES:
            (built.folder / name).rename(target / name)

    def clear(self) -> None:
        """Removes the files that kpn wrote, and the folders that this leaves empty."""
        root = self.path.resolve()
        splits = [one for one in root.glob("splits/*/*") if re.fullmatch(r"seed-\d+", one.name)]
        files = [root / "metrics.csv", root / "manifest.json", *self._written_files()]
        files += [split / name for split in splits for name in _SPLIT_FILES]
        # The manifest goes last, so that no split is ever left without it.
        for file in sorted(files, key=lambda file: file.name == "manifest.json"):
            if file.is_file():
                file.unlink()
                with contextlib.suppress(OSError):
                    for parent in file.relative_to(root).parents[:-1]:
                        (root / parent).rmdir()
        self._ledger.write_bytes(b"")


def _sizes(split: StoredSplit) -> dict[str, int]:
    return {name: (split.folder / name).stat().st_size for name in stored.FILES}
