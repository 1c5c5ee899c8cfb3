"""Scratch arrays for kernels, one set per thread, so that no user or block pays to make them."""

import threading
from collections.abc import Callable
from typing import TypeVar

Room = TypeVar("Room")

_of_thread = threading.local()


def own_room(make: Callable[..., Room], *sizes: int) -> Room:
    """This thread's `make(*sizes)`. Kernels leave a room as they found it."""
    rooms = vars(_of_thread)
    if rooms.get(make.__name__, (None,))[0] != sizes:
        rooms[make.__name__] = sizes, make(*sizes)
    return rooms[make.__name__][1]
