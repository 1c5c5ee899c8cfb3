"""Counter-based random numbers (SplitMix64), the same under every version of NumPy.

A stream is a 64-bit number. Its t-th value depends on nothing but the stream and t, so any part
of an experiment can be computed alone, in any order, on any machine.
"""

import hashlib
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

GAMMA = np.uint64(0x9E3779B97F4A7C15)


def mix(state: Any) -> Any:
    """SplitMix64's output function, for a uint64 array, or one uint64 inside a kernel."""
    state = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    state = (state ^ (state >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return state ^ (state >> np.uint64(31))


def unit_interval(bits: Any) -> Any:
    """The top 53 bits as a float in [0, 1)."""
    return (bits >> np.uint64(11)) * 2.0**-53


def uniforms(stream: int, count: int) -> NDArray[np.float64]:
    """The first values of a stream."""
    steps = np.arange(1, count + 1, dtype=np.uint64)
    return unit_interval(mix(np.uint64(stream) + GAMMA * steps))


def hashes(texts: Iterable[str]) -> NDArray[np.uint64]:
    # Copying a blank state is quicker than making one.
    blank, digests = hashlib.blake2b(digest_size=8), bytearray()
    for text in texts:
        state = blank.copy()
        state.update(text.encode())
        digests += state.digest()
    return np.frombuffer(digests, "<u8").astype(np.uint64)


def streams(seed: int, purpose: str, id_hashes: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """One stream per id, unrelated to those of any other seed or purpose."""
    return mix(id_hashes ^ hashes([f"{seed} {purpose}"]))
