"""Results change only together with RESULTS_VERSION, so that no run's folder mixes two kinds.

The digests say that results are what they were. The tests against the reference say that they are
right.
"""

import hashlib
import json

import numpy as np
import pytest
from reference import examples
from reference.bridge import run, stored_lists
from reference.examples import METHODS, PAPER_MODEL, PER_PREDICTION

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


def rounded(numbers):
    """Coarsely enough to ignore the last bits, which differ between machines."""
    return (np.array(numbers, float).round(11).round(8) + 0.0).tolist()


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
    digest = hashlib.sha256(json.dumps(content).encode()).hexdigest()[:16]
    assert digest == DIGESTS.get(RESULTS_VERSION, {}).get(case), (
        f"The results of {case!r} now have the digest {digest}. If that is intended, raise "
        "RESULTS_VERSION and add its digests."
    )
