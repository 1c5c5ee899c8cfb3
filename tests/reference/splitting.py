"""Which ratings are held out."""

from fractions import Fraction

from reference import chance


def _key(seed, purpose, user, item):
    return chance.mix((chance.stream(seed, purpose, user) + chance.hashed(item)) % chance.WORD)


def _pairs(table):
    return [(user, item) for user, own in table.items() for item in own]


def _in_random_order(table, seed, purpose):
    return sorted(_pairs(table), key=lambda pair: _key(seed, purpose, *pair))


def latest(rows, time_of, fraction):
    rows = sorted(rows, key=time_of)
    usual = cut = len(rows) - int(Fraction(str(fraction)) * len(rows))

    def within_equal_times(at):
        return 0 < at < len(rows) and time_of(rows[at - 1]) == time_of(rows[at])

    while within_equal_times(cut):
        cut -= 1
    if cut == 0:
        cut = usual
        while within_equal_times(cut):
            cut += 1
    return rows[cut:]


def _held_out(table, times, spec, fraction, seed, purpose):
    share, temporal = Fraction(str(fraction)), spec.get("kind") == "temporal"
    by_user = spec.get("by", "user" if temporal else "global") == "user"
    if not temporal and not by_user:
        return _in_random_order(table, seed, purpose)[: round(share * len(_pairs(table)))]
    held_out = []
    for group in [{user: table[user]} for user in table] if by_user else [table]:
        if temporal:
            held_out += latest(_pairs(group), lambda pair: times[pair[0]][pair[1]], fraction)
        else:
            order = _in_random_order(group, seed, purpose)[::-1]
            held_out += order[: int(share * len(order))]
    return held_out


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


def train_and_validation(train, times, spec, seed, cut=0):
    fraction = spec["validation_fraction"]
    return _parts(
        train,
        _held_out(train, times, spec, fraction, seed, f"validation {cut}" if cut else "validation"),
    )


def usable(test, training):
    """A row per training user, without unknown items and pairs that are also in training."""
    return {
        user: {
            i: r for i, r in test.get(user, {}).items() if i in training.by_item and i not in own
        }
        for user, own in training.by_user.items()
    }
