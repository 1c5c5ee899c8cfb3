"""Which ratings are held out."""

from fractions import Fraction

from reference import chance


def _key(seed, purpose, user, item):
    return chance.mix((chance.stream(seed, purpose, user) + chance.hashed(item)) % chance.WORD)


def _pairs(table):
    return [(user, item) for user, own in table.items() for item in own]


def _in_random_order(table, seed, purpose):
    return sorted(_pairs(table), key=lambda pair: _key(seed, purpose, *pair))


def _latest(pairs, times, fraction):
    pairs = sorted(pairs, key=lambda p: (-times[p[0]][p[1]], _key(0, "equal times", *p)))
    return pairs[: int(fraction * len(pairs))]


def _held_out(table, times, spec, fraction, seed, purpose):
    fraction, pairs = Fraction(str(fraction)), _pairs(table)
    if spec.get("kind") != "temporal":
        return _in_random_order(table, seed, purpose)[: round(fraction * len(pairs))]
    groups = [pairs] if spec.get("by") == "global" else [_pairs({u: table[u]}) for u in table]
    return [pair for group in groups for pair in _latest(group, times, fraction)]


def _parts(table, held_out):
    held_out, kept, taken = set(held_out), {}, {}
    for user, item in _pairs(table):
        part = taken if (user, item) in held_out else kept
        part.setdefault(user, {})[item] = table[user][item]
    return kept, taken


def train_and_test(table, times, spec, seed, fold=0):
    """`seed` is the config's, also for a later fold."""
    if spec.get("kind") == "kfold":
        order, folds = _in_random_order(table, seed, "holdout"), spec.get("folds", 5)
        return _parts(table, order[len(order) * fold // folds : len(order) * (fold + 1) // folds])
    fraction = spec.get("test_fraction", 0.2)
    return _parts(table, _held_out(table, times, spec, fraction, seed, "holdout"))


def train_and_validation(train, times, spec, seed):
    fraction = spec["validation_fraction"]
    return _parts(train, _held_out(train, times, spec, fraction, seed, "validation"))


def usable(test, training):
    """A row per training user, without unknown items and pairs that are also in training."""
    return {
        user: {
            i: r for i, r in test.get(user, {}).items() if i in training.by_item and i not in own
        }
        for user, own in training.by_user.items()
    }
