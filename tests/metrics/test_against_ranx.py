"""The per-user metrics equal ranx's."""

import json
import os
import random
import subprocess
import sys

import pytest
from reference import examples, splitting
from reference.bridge import measured
from reference.recommender import Training

NAMES = ("precision", "recall", "f1", "ndcg", "hit_rate", "mrr", "map")
LENGTHS = (1, 3, 10, 40)
# In a process of its own and without Numba, which would take a minute to compile ranx.
EVALUATE = """
import json, sys
from ranx import Qrels, Run, evaluate
qrels, run, metrics = json.load(sys.stdin)
print(json.dumps(evaluate(Qrels(qrels), Run(run), metrics, make_comparable=True)))
"""


def test_per_user_metrics_equal_ranxs(tmp_path):
    train, test = splitting.train_and_test(examples.ratings(3, 60, 50, 60), None, {}, 0)
    training, rng = Training(train, 0), random.Random(0)
    lists = {}
    for user, own in train.items():
        unrated = [item for item in training.items if item not in own]
        lists[user] = rng.sample(unrated, min(rng.choice([0, 2, 20, 50]), len(unrated)))

    qrels = {user: own for user, own in splitting.usable(test, training).items() if own}
    run = {user: {i: 100 - at for at, i in enumerate(own)} for user, own in lists.items() if own}
    finished = subprocess.run(
        [sys.executable, "-c", EVALUATE],
        input=json.dumps([qrels, run, [f"{name}@{l}" for name in NAMES for l in LENGTHS]]),
        env=os.environ | {"NUMBA_DISABLE_JIT": "1", "IR_DATASETS_HOME": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    assert finished.returncode == 0, finished.stderr
    expected, values = json.loads(finished.stdout), measured(train, test, lists, LENGTHS)
    assert min(expected.values()) > 0
    found = {f"{name}@{l}": values[l, name] for name in NAMES for l in LENGTHS}
    assert found == pytest.approx(expected, abs=1e-12)
