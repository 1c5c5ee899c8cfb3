"""A model that follows its file. A request sees one whole version or the next, never a part."""

import ctypes
import gc
import hashlib
import logging
import platform
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from kpn_cli import api
from kpn_cli.errors import KpnError, quoted
from kpn_cli.server import answers
from kpn_cli.server.messages import Question

log = logging.getLogger(__name__)

_SECONDS_BETWEEN_LOOKS = 0.5


class Version(NamedTuple):
    """`texts` are its items', to search."""

    model: api.FittedModel
    sha256: str
    texts: list[str]


class WatchedModel:
    """`version` is replaced only by one that has loaded and answered. Else `problem` says why."""

    def __init__(self, path: Path) -> None:
        self.path, self.problem, self._stamp, self._may_pass = path, "", _stamp(path), False
        self.version = _loaded(path)

    def refresh(self) -> bool:
        """Whether the file has changed, or has loaded at last."""
        if not (is_new := (stamp := _stamp(self.path)) != self._stamp) and not self._may_pass:
            return False
        try:
            version, problem, self._may_pass = _loaded(self.path), "", False
        # Whatever a new file does, the former model must go on serving.
        except Exception as error:
            version, problem = self.version, _cause(error, self.path)
            # The process may be short of descriptors or memory only for now.
            self._may_pass = isinstance(error.__context__ or error, OSError | MemoryError)
        if not is_new and problem == self.problem:
            return False
        # A file that changed meanwhile is read again at the next look.
        if _stamp(self.path) == stamp:
            self.version, self.problem, self._stamp = version, problem, stamp
            kept = f"Still serving the former model: {problem}"
            log.warning(kept if problem else f"Reloaded {self.path.name}.")
        return True

    def state(self) -> dict[str, Any]:
        model, sha256, _ = self.version
        return {
            "model": self.path.stem,
            "status": "stale" if self.problem else "ok",
            "problem": self.problem or None,
            "method": model.setting.method,
            "task": model.task,
            "explains": bool(model.explainer),
            "latest": model.contents.latest,
            "sha256": sha256,
        }


def _stamp(path: Path) -> tuple[int, ...]:
    try:
        found = path.stat()
    except OSError:
        return ()
    return found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns


def _loaded(path: Path) -> Version:
    """A first request of each kind compiles kernels and fills caches, so that no caller waits."""
    model = api.load(path, jobs=1)
    with path.open("rb") as file:
        sha256 = hashlib.file_digest(file, "sha256").hexdigest()
    item, user = model.train.catalog.ids[0], model.train.user_ids[0]
    for keys in ({"basket": [item, "\0"]}, {"user": user, "exclude": [item]}, {"user": "\0"}):
        answers.recommended(model, [Question.model_validate(keys | {"explain": True})])
    answers.similar(model, item, 1, [], None)
    return Version(model, sha256, answers.searchable(model.train.catalog))


def _cause(error: Exception, path: Path) -> str:
    """Anyone may read it, so it names no folder, and quotes nothing from the file."""
    if isinstance(error, OSError | MemoryError):
        return f"{path.name} cannot be read: {getattr(error, 'strerror', 'out of memory')}."
    if not isinstance(error, KpnError) or (
        error.__context__ and not isinstance(error.__context__, OSError)
    ):
        return f"{path.name} is not as kpn writes a model. Fit it again."
    return str(error).replace(str(path), path.name)


def watched(paths: Sequence[Path]) -> dict[str, WatchedModel]:
    """By their files' stems."""
    stems = [path.stem for path in paths]
    for stem in (stem for stem in stems if stems.count(stem) > 1):
        raise KpnError(f"two models would be named {quoted(stem)}. Rename one's file.")
    return {path.stem: WatchedModel(path) for path in paths}


def _give_memory_back() -> None:
    """A model has cycles, and glibc would keep its smaller arrays' memory for later use."""
    gc.collect()
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


def follow(models: Sequence[WatchedModel], stopped: threading.Event) -> None:
    has_changed = False
    while not stopped.wait(_SECONDS_BETWEEN_LOOKS):
        # By now no request holds a former model.
        if has_changed:
            _give_memory_back()
        has_changed = sum(model.refresh() for model in models) > 0
