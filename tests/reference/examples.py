"""Seeded synthetic ratings, and the paper's methods, for comparisons with the reference."""

import random

SAMPLERS = {
    "E": {"select": "empirical"},
    "U": {"select": "uniform"},
    "N1": {"select": "normal", "mean": 0, "sd": "n/60"},
    "N2": {"select": "normal", "mean": "2n/15", "sd": "n/30"},
    "Exp1": {"select": "exponential", "rate": "1/k"},
    "Exp2": {"select": "exponential", "rate": "2/k"},
    "W1": {"select": "weibull", "shape": 0.25, "scale": "n/20"},
    "W2": {"select": "weibull", "shape": 0.5, "scale": "n/20"},
    "FN1": {"select": "folded_normal", "theta": 1, "sigma": "k"},
    "FN2": {"select": "folded_normal", "theta": 1, "sigma": "k/2"},
}
BY_RANK = [name for name in SAMPLERS if name not in ("E", "U")]
METHODS = {
    "k-NN": {"select": "nearest"},
    **SAMPLERS,
    "k-FN1": {"select": "furthest"},
    "k-FN2": {"select": "furthest", "recommend": "least_liked"},
}
PAPER_MODEL = {
    "similarity": "pearson",
    "weights": "shifted",
    "significance": 50,
    "min_overlap": 2,
    "combiner": "mean_centered",
}
PER_PREDICTION = {"neighborhood": "per_prediction"}

SCALES = {
    "stars": lambda rng: rng.randint(1, 5),
    "binary": lambda rng: rng.randint(0, 1),
    "equal": lambda rng: 1,
    "signed": lambda rng: rng.randint(-2, 2),
    "halves": lambda rng: rng.randint(0, 10) / 2,
    "tenths": lambda rng: rng.choice([0.1, 0.1, 0.1, 0.3, 0.7]),
    "percent": lambda rng: rng.randint(901, 1000) / 10,
    "floats": lambda rng: rng.gauss(0, 3),
    "plays": lambda rng: int(10 ** rng.uniform(0, 9)),
}


def ratings(seed, users, items, most, scale="stars", skew=2.0):
    """Up to `most` ratings a user. The higher `skew`, the more they crowd on the first items."""
    rng, table = random.Random(seed), {}
    for user in range(users):
        picks = [int(items * rng.random() ** skew) for _ in range(1 + int(most * rng.random()))]
        table[f"u{user}"] = {f"i{item}": SCALES[scale](rng) for item in picks}
    return table


def with_odd_users(table):
    """Adds users without candidates under some similarity, and a twin who ties with another."""
    first = max(table.values(), key=len)
    return table | {
        "hermit": {"own 1": 1, "own 2": 2},
        "zeros": dict.fromkeys(first, 0),
        "constant": dict.fromkeys(first, 0.1),
        "twin": dict(first),
    }


def with_omnivore(table, scale="stars"):
    """Adds a user who rated everything."""
    rng, items = random.Random(0), sorted({item for own in table.values() for item in own})
    return table | {"omnivore": {item: SCALES[scale](rng) for item in items}}


def random_method(rng, orientation="user"):
    """Any combination of options that a config accepts."""
    method = rng.choice(list(METHODS.values())) | {
        "similarity": rng.choice(["pearson", "cosine", "centered_cosine", "jaccard"]),
        "weights": rng.choice(["shifted", "shifted", "positive"]),
        "significance": rng.choice([1, 3, 50]),
        "min_overlap": rng.choice([1, 1, 2, 3]),
        "combiner": rng.choice(["mean_centered", "weighted_mean", "weighted_sum", "vote"]),
        "orientation": orientation,
    }
    scopes = [{}, {"draw": rng.choice([2, 6, 50])}, PER_PREDICTION]
    method |= rng.choice(scopes if orientation == "user" else scopes[:2])
    samples = method["select"] not in ("nearest", "furthest")
    options = {
        "pool": (True, rng.choice([1, 4, 9, 1000])),
        "recommend": (True, "least_liked"),
        "k": (True, sorted(rng.sample(range(1, 12), 2))),
        "from": (samples, "furthest"),
        "discretize": (samples and method["select"] not in ("empirical", "uniform"), "cdf"),
        "popularity_discount": (
            method["combiner"] in ("weighted_sum", "vote"),
            rng.choice([0.3, 1, 2.5]),
        ),
    }
    for key, (applies, value) in options.items():
        if applies and rng.random() < 0.3:
            method[key] = value
    return method


def times(table, seed, distinct):
    """A time for each rating, out of so few `distinct` ones that some are equal."""
    rng = random.Random(seed)
    return {
        user: {item: 1_600_000_000 + rng.randrange(distinct) for item in own}
        for user, own in table.items()
    }
