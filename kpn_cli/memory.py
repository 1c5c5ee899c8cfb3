"""How much more memory this process may take."""

import contextlib
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

import psutil

from kpn_cli.errors import KpnError

_OWN_GROUPS, _GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
# By a control group's controller, which is empty in version 2: its limit, its use, and the prefix
# of the statistics that include its subgroups.
_FILES = {
    "": ("memory.max", "memory.current", ""),
    "memory": ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_"),
}
# The file cache counts as used, but is given up on demand. `file` and `cache` also hold shared
# memory, which is not.
_FILE_CACHE = ("active_file", "inactive_file")


def available_memory() -> int:
    """Bytes: the least that the machine, a container or a batch job, and `ulimit -v` leave."""
    limits = [psutil.virtual_memory().available, *_left_in_control_groups()]
    if hasattr(psutil, "RLIMIT_AS"):
        process = psutil.Process()
        if (limit := process.rlimit(psutil.RLIMIT_AS)[0]) != psutil.RLIM_INFINITY:
            limits.append(limit - process.memory_info().vms)
    return max(min(limits), 0)


def _left_in_control_groups() -> Iterator[int]:
    for line in _OWN_GROUPS.read_text().splitlines() if _OWN_GROUPS.exists() else ():
        _, controller, path = line.split(":", 2)
        innermost = PurePosixPath(path.lstrip("/"))
        for group in (innermost, *innermost.parents) if controller in _FILES else ():
            folder, (limit, used, prefix) = _GROUPS / controller / group, _FILES[controller]
            # A group without a limit lacks the file, or has "max" in it.
            with contextlib.suppress(OSError, ValueError):
                left = int((folder / limit).read_text()) - int((folder / used).read_text())
                words = (folder / "memory.stat").read_text().split()
                yield left + sum(int(words[words.index(prefix + key) + 1]) for key in _FILE_CACHE)


def check_memory(needed: int, what: str, *advice: object) -> None:
    if needed > (available := available_memory()):
        raise KpnError(
            f"{what} needs about {size_of(needed)} of memory, and {size_of(available)} is "
            "available. Use ",
            *advice,
            ".",
        )


def size_of(count: int) -> str:
    return f"{count / 1e9:,.1f} GB" if count >= 1e9 else f"{count / 1e6:,.1f} MB"
