"""How Numba kernels are compiled and cached."""

import functools
import hashlib
import logging
import os
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numba
import platformdirs
from numba.core import event
from numba.core.caching import FunctionCache

Function = TypeVar("Function", bound=Callable[..., Any])

_PACKAGE = Path(__file__).parent
_SOURCES = ("kernels.py", "data/randomness.py", "data/rows.py", "neighbors/*.py", "metrics/*.py")

log = logging.getLogger(__name__)


@functools.cache
def cache_folder() -> Path:
    """A folder named after all the kernels' source.

    Numba checks only a kernel's own file, so it would miss an edit to a kernel that it calls.
    """
    sources = sorted(file for pattern in _SOURCES for file in _PACKAGE.glob(pattern))
    digest = hashlib.sha256(b"".join(file.read_bytes() for file in sources)).hexdigest()[:16]
    base = Path(os.environ.get("NUMBA_CACHE_DIR") or platformdirs.user_cache_dir("kpn"))
    folder = base / f"kernels-{digest}"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        log.warning(f"Cannot keep compiled kernels in {base}. Set NUMBA_CACHE_DIR to keep them.")
        return Path(tempfile.mkdtemp(prefix="kpn-kernels-"))
    return folder


def _compiled(function: Callable[..., Any], **options: Any) -> Any:
    # Kernels allocate nothing, so they need no reference counts, for which threads would contend.
    options |= {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
    return numba.njit(**options)(function)


class _KernelCache(FunctionCache):
    """Numba's disk cache, in `cache_folder`, and without its start-up cost."""

    def __init__(self, function: Callable[..., Any]) -> None:
        config: Any = numba.config
        usual_folder, config.CACHE_DIR = config.CACHE_DIR, str(cache_folder())
        try:
            super().__init__(function)
        finally:
            config.CACHE_DIR = usual_folder

    def load_overload(self, signature: Any, context: Any) -> Any:
        # Numba would first import its whole compiler and scipy.linalg, which takes longer than
        # a small run. Only code that allocates needs anything from them.
        return self._load_overload(signature, context)


def kernel(function: Function) -> Function:
    """A kernel that Python calls. It runs without the GIL, and is cached on disk."""
    compiled = _compiled(function, nogil=True)
    compiled._cache = _KernelCache(function)
    return compiled


def subkernel(function: Function) -> Function:
    """A kernel that only other kernels call. It is cached as a part of each."""
    return _compiled(function, no_cpython_wrapper=True)


def inlined(function: Function) -> Function:
    """A subkernel that is small enough, and called often enough, to be copied into its callers."""
    return _compiled(function, no_cpython_wrapper=True, forceinline=True)


class _SayOnce(event.Listener):
    said = False

    def on_start(self, started: event.Event) -> None:
        if not self.said and started.data["dispatcher"].py_func.__module__.startswith("kpn_cli"):
            self.said = True
            log.info("Compiling kernels. This takes up to half a minute, and happens once.")

    def on_end(self, ended: event.Event) -> None:
        pass


event.register("numba:compile", _SayOnce())
