"""Scratch arrays for kernels, one set per thread, so that no user or block pays to make them."""

import threading
from collections.abc import Callable
from typing import TypeVar

Workspace = TypeVar("Workspace")

_of_thread = threading.local()


def thread_workspace(make: Callable[..., Workspace], *sizes: int) -> Workspace:
    """This thread's `make(*sizes)`. Kernels leave a workspace as they found it."""
    workspaces = vars(_of_thread)
    if workspaces.get(make.__name__, (None,))[0] != sizes:
        workspaces[make.__name__] = sizes, make(*sizes)
    return workspaces[make.__name__][1]
