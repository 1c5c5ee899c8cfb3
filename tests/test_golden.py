"""Results change only together with RESULTS_VERSION, so that no run's folder mixes two kinds.

The digests say that results are what they were. The tests against the reference say that they are
right.
"""

import hashlib
import json

import numpy as np
import pytest
from reference import examples, orders
from reference.bridge import as_frame, run, stored_lists
from reference.examples import METHODS, PAPER_MODEL, PER_PREDICTION

from kpn_cli import api
from kpn_cli.config.methods import BUILT_IN, model_class
from kpn_cli.experiment.folder import RunFolder
from kpn_cli.experiment.manifest import RESULTS_VERSION
from kpn_cli.metrics import registry

# Never edit a released version's digests: raise RESULTS_VERSION, and add its own.
DIGESTS = {
    1: {
        "paper": "d5a42043d33250a7",
        "options": "efb0ef1c95136ae9",
        "temporal": "5671ba8af74651b1",
        "tuned folds": "dd9384c9daca4b08",
    },
    2: {
        "paper": "f5f8ddf1f7fcd3ef",
        "options": "dae7a1fddf96cdd1",
        "temporal": "5f06251d3f776ea9",
        "tuned folds": "2091890fdd8e304e",
        "models": "187d6cf58231e9e8",
        "models, more users": "70d4c13a1a59052f",
        "z_score": "625780d0e6253f60",
        "factorised": "3c09dcd71612ab8c",
        "balance": "5404c2c871319be1",
        "half_life": "79cbe966dc08cc7c",
        "last": "d5f4a3f39a653386",
        "choose": "75b6bc2b7a28eb7e",
        "choose at random": "9925899565b03fcf",
        "served": "b6e19c32bb39a7d7",
        "served with balance": "cdfbdce0298fac42",
        "served with half_life": "eb83549769425a00",
    },
    3: {
        "paper": "f5f8ddf1f7fcd3ef",
        "options": "dae7a1fddf96cdd1",
        "temporal": "5f06251d3f776ea9",
        "tuned folds": "acf543fe4fe7db1a",
        "models": "187d6cf58231e9e8",
        "models, more users": "70d4c13a1a59052f",
        "z_score": "625780d0e6253f60",
        "factorised": "3c09dcd71612ab8c",
        "balance": "5404c2c871319be1",
        "half_life": "1c6d475b91f839a4",
        "last": "0ec8c737b258b135",
        "choose": "92eb595676d10163",
        "choose at random": "f83b6aef1aae31ee",
        "served": "b6e19c32bb39a7d7",
        "served with balance": "54cedec57516c750",
        "served with half_life": "38035dff79757056",
        "svd": "a2eee0454106a025",
        "search": "962563a427c12c3d",
        "next": "c866f5a5822516cb",
        "basket": "4ef86c8fa5a36369",
    },
}

METRICS = list(registry.METRICS)[:19]
OPTIONS = {
    "k-NN": {"select": "nearest"},
    "vote": METHODS["E"] | {"similarity": "jaccard", "combiner": "vote", "pool": 12},
    "mean": METHODS["U"] | {"similarity": "centered_cosine", "combiner": "weighted_mean"},
    "draw": METHODS["FN2"] | {"draw": 20, "discretize": "cdf", "popularity_discount": 0.5},
    "far": METHODS["W2"] | {"from": "furthest", "weights": "shifted", "k": [4]},
    "items": METHODS["Exp1"] | {"orientation": "item", "combiner": "mean_centered"},
    "popular": {"select": "popular"},
    "random": {"select": "random"},
}
CASES = {
    "paper": {
        "model": PAPER_MODEL,
        "methods": METHODS | {f"{n} each": keys | PER_PREDICTION for n, keys in METHODS.items()},
        "k": [3, 45],
        "evaluate_users": "more_than_k_candidates",
    },
    "options": {"relevant": "above_mean", "error_decomposition": True, "seeds": [1]},
    "temporal": {"split": {"kind": "temporal"}, "relevant": 3},
    "tuned folds": {
        "split": {"kind": "kfold", "folds": 2, "validation_fraction": 0.2},
        "tune": {"metric": "ndcg", "l": 5},
    },
}


SCORING = {
    "k-NN": {"select": "nearest"},
    "item-k-NN": {"select": "nearest", "orientation": "item", "idf": 0.5, "shrinkage": 4},
    "k-DN": {"select": "nearest", "decorrelate": 0.25, "idf": 0.25},
    "item-k-DN": {"select": "nearest", "orientation": "item", "decorrelate": 0.5, "rescale": True},
    "k-PN": METHODS["Exp2"],
    "EASE": {"algorithm": "ease", "l2": 40},
    "n-EASE": {"algorithm": "ease", "standardize": True, "idf": 0.2, "activity_discount": 0.25},
    "RP3beta": {"algorithm": "rp3beta", "alpha": 0.8, "beta": 0.3},
    "popular": {"select": "popular"},
}
# In single precision, so only the top of their lists is the same on every processor.
FACTORISED = {
    "iALS": {"algorithm": "ials", "factors": 4, "iterations": 3, "confidence": 1},
    "factors": {"select": "nearest", "similarity": "factors", "factors": 4},
}
OF_ORDERS = {name: {"algorithm": name} for name in ("favorites", "next_order")}
BLENDED = {"svd": 0.4, "svd_factors": 8, "svd_idf": 0.3}
BY_TIME = {"kind": "temporal", "by": "global"}
SEARCHED = {"half_life": [None, "60d"], "popularity_discount": [0, 0.3], "balance": [0, 1]}
# With the numbers of users and items, since EASE solves among the fewer.
MODEL_CASES = {
    "models": (80, 140, {}),
    "models, more users": (200, 60, {}),
    "z_score": (80, 140, {"methods": {"z": {"select": "nearest", "combiner": "z_score"}}}),
    "factorised": (80, 140, {"methods": FACTORISED, "list_lengths": [3]}),
    "balance": (200, 260, {"model": {"balance": [0.3, 1.6], "balance_top": [3, 10]}}),
    "svd": (80, 140, {"model": BLENDED, "list_lengths": [3]}),
    "half_life": (80, 140, {"model": {"half_life": ["7d", "90d"]}, "split": BY_TIME}),
    "last": (80, 140, {"split": {"kind": "last"}, "tune": {"metric": "recall"}, "k": [3, 10]}),
    "choose": (
        200,
        140,
        {
            "model": SEARCHED,
            "split": {"kind": "auto", "validation_fraction": 0.2},
            "choose": {"loss": 0.1, "l": 5},
            "k": [3, 10],
        },
    ),
    "search": (
        200,
        140,
        {
            "model": SEARCHED,
            "split": {"kind": "auto", "validation_fraction": 0.2},
            "choose": {"loss": 0.1, "l": 5},
            "search": True,
        },
    ),
    "choose at random": (
        80,
        140,
        {"model": {"balance": [0, 1]}, "split": {"validation_fraction": 0.2}, "choose": {}},
    ),
}
SERVED = {
    "served": {},
    "served with balance": {"balance": 1, "popularity_discount": 0.3},
    "served with half_life": {"half_life": "30d"},
}


def rounded(numbers):
    """Coarsely enough to ignore the last bits, which differ between machines."""
    return (np.array(numbers, float).round(11).round(8) + 0.0).tolist()


def assert_recorded(case, content):
    digest = hashlib.sha256(json.dumps(content).encode()).hexdigest()[:16]
    assert digest == DIGESTS.get(RESULTS_VERSION, {}).get(case), (
        f"The results of {case!r} now have the digest {digest}. If that is intended, raise "
        "RESULTS_VERSION and add its digests."
    )


def over_a_year(users, items):
    table = examples.with_odd_users(examples.ratings(0, users, items, 45, "halves"))
    days = examples.times(table, 0, distinct=365)
    start = 1_600_000_000
    return table, {
        user: {item: start + (time - start) * 86_400 for item, time in times.items()}
        for user, times in days.items()
    }


@pytest.mark.parametrize("case", CASES)
def test_results_are_those_of_their_version(case, tmp_path):
    table = examples.with_odd_users(examples.ratings(0, 80, 140, 45, "halves"))
    config = {"k": [3, 10], "list_lengths": [1, 10, 120], "methods": OPTIONS} | CASES[case]
    values, splits = run(config, tmp_path, table, examples.times(table, 0, distinct=20))
    content = [
        rounded([own[key] for key in sorted(own) if key[-1] in METRICS]) for own in values.values()
    ]
    for stored in splits:
        errors = stored.results["error_decomposition"]
        content += [
            list(stored_lists(stored).items()),
            rounded(stored.results["rank_correlation"]),
            rounded([[e[key] for key in ("predicted", "rmse", "own", "shared")] for e in errors]),
        ]
    assert_recorded(case, content)


@pytest.mark.parametrize("case", MODEL_CASES)
def test_lists_picks_and_metrics_are_those_of_their_version(case, tmp_path):
    users, items, keys = MODEL_CASES[case]
    config = {"k": [10], "list_lengths": [1, 10, 20], "methods": SCORING} | keys
    values, (stored,) = run(config, tmp_path, *over_a_year(users, items))
    longest = config["list_lengths"][-1]
    lists = [
        (setting, [(user, listed[:longest]) for user, listed in by_user.items()])
        for setting, by_user in sorted(stored_lists(stored).items())
    ]
    # Without a k, a key holds NaN, which cannot be sorted.
    by_key = sorted((str(key), value) for key, value in values[0].items())
    assert_recorded(case, [lists, rounded([value for _, value in by_key])])


@pytest.mark.parametrize("task", ["next", "basket"])
def test_tasks_and_backtests_are_those_of_their_version(task, tmp_path):
    config = {"task": task, "k": [10], "list_lengths": [3], "methods": OF_ORDERS | SCORING}
    config["split"] = {"horizon": "7d", "windows": 2}
    rows = api.run(config, orders.frame(orders.log()), dataset=orders.KEYS, out=tmp_path, jobs=1)
    (stored,) = RunFolder(tmp_path).finished_splits()
    lists = [list(stored_lists(window).items()) for window in stored.windows()]
    assert_recorded(task, [lists, rounded(rows.value)])


@pytest.mark.parametrize("case", SERVED)
def test_served_lists_are_those_of_their_version(case):
    ratings, content = as_frame(*over_a_year(80, 140)), []
    for method in SCORING:
        config = {"k": [10], "model": SERVED[case], "methods": SCORING}
        model = api.fit(config, ratings, method=method, jobs=1)
        baskets = ["i1"], ["i0", "i7", "i30"], {"i2": 5, "i3": 1, "i50": 4}
        found = [*map(model.recommend_for, baskets), model.similar("i1")]
        content += [model.recommend()["item"].tolist(), [[i for i, _ in one] for one in found]]
    assert_recorded(case, content)


def test_every_algorithm_and_every_key_of_a_model_has_a_case():
    methods = [
        *OPTIONS.values(),
        *SCORING.values(),
        *FACTORISED.values(),
        *OF_ORDERS.values(),
        PAPER_MODEL,
    ]
    methods += [PER_PREDICTION, *METHODS.values(), {"balance_top": 3} | SEARCHED | BLENDED]
    used = {key for keys in methods for key in keys}
    named = {keys.get("algorithm", keys.get("select")) for keys in methods} | {"neighborhood"}
    # Another tool's lists are not computed.
    assert set(BUILT_IN) - named == {"lists"}
    for algorithm in set(BUILT_IN) - {"lists"}:
        fields = model_class(algorithm).Parameters.model_fields
        keys = {field.alias or name for name, field in fields.items()}
        assert keys - used <= {"variant_of", "parameters"}
