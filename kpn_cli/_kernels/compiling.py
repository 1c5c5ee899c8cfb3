"""How Numba kernels are compiled and cached."""

import contextlib
import functools
import hashlib
import logging
import os
import pickle
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numba
import platformdirs
from numba.core import caching, compiler, serialize

from kpn_cli.files import write_file

Function = TypeVar("Function", bound=Callable[..., Any])

_PACKAGE = Path(__file__).parents[1]
_SOURCES = ("_kernels/*.py", "data/randomness.py", "ranking/*.py", "models/**/*.py", "metrics/*.py")
# A kernel holds the code of those that it calls, so an edit to any of them outdates it.
_FILES = sorted(file for pattern in _SOURCES for file in _PACKAGE.glob(pattern))
_VERSION = hashlib.sha256(b"".join(file.read_bytes() for file in _FILES)).hexdigest()[:16]

log = logging.getLogger(__name__)
_say_once = functools.cache(log.log)


def _compiled(function: Callable[..., Any], **options: Any) -> Any:
    # Kernels allocate nothing, so they need no reference counts, for which threads would contend.
    options |= {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
    return numba.njit(**options)(function)


class _KernelCache(caching.NullCache):
    """A file for each compiled form of a kernel: a SHA-256 checksum, then the code.

    Numba's own cache runs damaged code, makes its folder on import, and loads the whole compiler,
    which takes longer than a small run. This one uses Numba's internals, hence the bound on its
    version in pyproject.toml.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self._name = f"{function.__module__}.{function.__qualname__}"

    def _path(self, signature: Any, codegen: Any) -> Path | None:
        if not (base := _cache_folder()):
            return None
        config: Any = numba.config
        # Debug information also switches bounds checks on.
        checks = bool(config.BOUNDSCHECK), config.DEBUGINFO_DEFAULT
        key = signature, checks, codegen.magic_tuple(), numba.__version__, sys.version
        digest = hashlib.sha256(repr(key).encode()).hexdigest()[:16]
        return base / f"kernels-{_VERSION}" / f"{self._name}-{digest}"

    def load_overload(self, signature: Any, context: Any) -> Any:
        if not (path := self._path(signature, context.codegen())):
            problem = "There is no home folder, so kernels are compiled each time."
            _say_once(logging.WARNING, f"{problem} Set NUMBA_CACHE_DIR to keep them.")
            return None
        # Whatever is wrong with the file, compiling mends it.
        with contextlib.suppress(Exception):
            stored = path.read_bytes()
            if stored[:32] == _checksum(path, stored[32:]):
                return compiler.CompileResult._rebuild(context, *pickle.loads(stored[32:]))
        _say_once(
            logging.INFO, "Compiling kernels. This takes up to half a minute, and happens once."
        )
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        path = self._path(signature, result.codegen)
        # Dynamic globals are addresses that are valid in this process only.
        if not path or result.library.has_dynamic_globals:
            return
        code = serialize.dumps(result._reduce())
        try:
            write_file(path, _checksum(path, code) + code)
        except OSError as error:
            problem = f"Cannot keep compiled kernels in {path.parents[1]}: {error.strerror}."
            _say_once(logging.WARNING, f"{problem} Set NUMBA_CACHE_DIR to keep them.")


def _cache_folder() -> Path | None:
    """None without a home folder, for which platformdirs raises or, in older versions, gives ~."""
    if chosen := os.environ.get("NUMBA_CACHE_DIR"):
        return Path(chosen)
    try:
        usual = platformdirs.user_cache_path("kpn")
    except RuntimeError:
        return None
    return usual if usual.is_absolute() else None


def _checksum(path: Path, code: bytes) -> bytes:
    """It covers the file's place too, so that one kernel's sound code cannot pass for another's."""
    return hashlib.sha256(f"{path.parent.name}/{path.name}".encode() + code).digest()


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


def vectorised_sum(function: Function) -> Function:
    """A subkernel that may add in any order. The order is the same at each call on one machine."""
    return _compiled(function, no_cpython_wrapper=True, fastmath={"reassoc", "contract"})
