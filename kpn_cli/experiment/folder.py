"""A run's folder: who may write to it, and which of its files are kpn's."""

import contextlib
import json
import shutil
from collections.abc import Iterator
from pathlib import Path

from filelock import FileLock, Timeout

from kpn_cli.errors import KpnError
from kpn_cli.experiment import stored
from kpn_cli.experiment.manifest import Manifest, read_manifest
from kpn_cli.experiment.stored import StoredSplit
from kpn_cli.files import PARTIAL_SUFFIX, file_name, write_file

_OWN_NAMES = ("manifest.json", "metrics.csv", "report.html", "tables", "figures", "splits")


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._ledger, self._unfinished = path / ".kpn-files", path / f".split{PARTIAL_SUFFIX}"

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """Keeps other commands from writing. The lock ends with the process, however it ends."""
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            lock = FileLock(self.path / ".kpn-lock").acquire(blocking=False)
        except Timeout:
            raise KpnError(f"another kpn is at work in {self.path}. Wait, or use --out.") from None
        with lock:
            for leftover in list(self.path.glob(f"**/.*{PARTIAL_SUFFIX}")):
                if leftover.is_file():
                    leftover.unlink()
            shutil.rmtree(self._unfinished, ignore_errors=True)
            yield

    def manifest(self) -> Manifest | None:
        path = self.path / "manifest.json"
        return read_manifest(path) if path.exists() else None

    def write_manifest(self, manifest: Manifest) -> None:
        self.write("manifest.json", json.dumps(manifest, indent=1, ensure_ascii=False) + "\n")

    def refuse_if_foreign(self) -> None:
        """A user's own files must not be mistaken for kpn's, and replaced."""
        for name in _OWN_NAMES:
            if (self.path / name).exists() and not self._ledger.exists():
                raise KpnError(
                    f"{self.path} holds {name}, which no kpn run wrote. Choose another --out."
                )

    def write(self, name: str, content: str | bytes) -> None:
        """Writes a file, by its path within the folder, and notes that it is kpn's."""
        self._claim([name])
        write_file(self.path / name, content)

    def _written(self) -> list[str]:
        return self._ledger.read_text("utf-8").splitlines() if self._ledger.exists() else []

    def _claim(self, names: list[str]) -> None:
        if new := sorted(set(names) - set(self._written())):
            with self._ledger.open("a", encoding="utf-8") as ledger:
                ledger.write("".join(f"{name}\n" for name in new))

    def split(self, dataset: str, seed: int) -> StoredSplit:
        return StoredSplit(self.path / "splits" / file_name(dataset) / f"seed-{seed}")

    def finished_splits(self) -> list[StoredSplit]:
        """By dataset name and seed, whatever order they were run in."""
        found = [StoredSplit(file.parent) for file in self.path.glob("splits/*/*/results.json")]
        return sorted((one for one in found if one.is_finished), key=lambda one: one.key)

    @contextlib.contextmanager
    def unfinished_split(self) -> Iterator[StoredSplit]:
        """A place to build a split in. It is removed unless `finish` moves it."""
        self._unfinished.mkdir()
        try:
            yield StoredSplit(self._unfinished)
        finally:
            shutil.rmtree(self._unfinished, ignore_errors=True)

    def finish(self, built: StoredSplit) -> None:
        target = self.split(*built.key).folder
        self._claim([(target / name).relative_to(self.path).as_posix() for name in stored.FILES])
        target.parent.mkdir(parents=True, exist_ok=True)
        # What is left of a split that lost a file.
        for name in stored.FILES:
            (target / name).unlink(missing_ok=True)
        built.folder.rename(target)

    def clear(self) -> None:
        """Removes the files that kpn wrote, and the folders that this leaves empty."""
        root = self.path.resolve()
        # The manifest goes last, so that no split is ever left without it.
        for name in sorted(self._written(), key=lambda name: name == "manifest.json"):
            file = root / name
            if file.parent.resolve().is_relative_to(root) and file.is_file():
                file.unlink()
                with contextlib.suppress(OSError):
                    for parent in Path(name).parents[:-1]:
                        (root / parent).rmdir()
        write_file(self._ledger, "")
