"""Random streams, the distributions over ranks, and drawing without replacement."""

import functools
import hashlib
import itertools
import math
import re

from scipy.special import log_ndtr

WORD = 2**64
PARAMETERS = {
    "normal": ("mean", "sd"),
    "exponential": ("rate",),
    "weibull": ("shape", "scale"),
    "folded_normal": ("theta", "sigma"),
}


def mix(state):
    state = (state ^ state >> 30) * 0xBF58476D1CE4E5B9 % WORD
    state = (state ^ state >> 27) * 0x94D049BB133111EB % WORD
    return state ^ state >> 31


def hashed(text):
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest(), "little")


def stream(seed, purpose, name):
    return mix(hashed(name) ^ hashed(f"{seed} {purpose}"))


def uniforms(state):
    while True:
        state = (state + 0x9E3779B97F4A7C15) % WORD
        yield (mix(state) >> 11) / 2**53


def shuffled(entries, state):
    deck = list(entries)
    for step, share in zip(range(len(deck)), uniforms(state), strict=False):
        pick = step + int(share * (len(deck) - step))
        deck[step], deck[pick] = deck[pick], deck[step]
    return deck


def drawn(log_weights, count, state):
    """Positions, each found by walking along the weights that are left."""
    left, order = dict(enumerate(log_weights)), []
    for share in itertools.islice(uniforms(state), min(count, len(left))):
        largest = max(left.values())
        ends = list(itertools.accumulate(math.exp(log - largest) for log in left.values()))
        order.append(next(at for at, end in zip(left, ends, strict=True) if end > share * ends[-1]))
        del left[order[-1]]
    return order


def parameter(text, n, k):
    """The value of a form such as 0.25, 2n/15 or 1/k."""
    above, _, below = str(text).partition("/")
    sides = [re.findall(r"[nk]|[^nk]+", side) for side in (above, below)]
    above, below = (math.prod(float({"n": n, "k": k}.get(f, f)) for f in side) for side in sides)
    return above / below


def rank_log_weights(method, n, k):
    select = method["select"]
    values = tuple(parameter(method[name], n, k) for name in PARAMETERS[select])
    return _tabulated(select, values, method.get("discretize") == "cdf", n)


@functools.cache
def _tabulated(select, values, by_mass, n):
    return [_log_weight(select, values, by_mass, x) for x in range(1, n + 1)]


def _log_weight(select, values, by_mass, x):
    if select == "normal":
        return _normal(*values, by_mass, x)
    if select == "folded_normal":
        theta, sigma = values
        low, high = sorted(_normal(side * theta * sigma, sigma, by_mass, x) for side in (1, -1))
        return high + math.log1p(math.exp(low - high))
    if select == "exponential":
        (rate,) = values
        return _less(-rate * (x - 1), -rate * x) if by_mass else math.log(rate) - rate * x
    shape, scale = values
    if by_mass:
        return _less(-(((x - 1) / scale) ** shape), -((x / scale) ** shape))
    return math.log(shape / scale * (x / scale) ** (shape - 1)) - (x / scale) ** shape


def _normal(mean, sd, by_mass, x):
    z, previous = (x - mean) / sd, (x - 1 - mean) / sd
    if not by_mass:
        return -z * z / 2 - math.log(sd * math.sqrt(2 * math.pi))
    if z < 0:
        return _less(log_ndtr(z), log_ndtr(previous))
    return _less(log_ndtr(-previous), log_ndtr(-z))


def _less(log_a, log_b):
    """log(a - b)"""
    return log_a + math.log1p(-math.exp(log_b - log_a))
