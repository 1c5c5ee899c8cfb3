"""The built-in configs are the paper's grid, and differ from it only as they say."""

import pytest

from kpn_cli.config.load import load_config

PER_PREDICTION = {"k-NN", "U", "k-FN1", "k-FN2"}


def test_paper_is_the_papers_grid():
    paper = load_config("paper")
    assert [dataset.name for dataset in paper.datasets] == ["ML", "MT", "AMZ"]
    assert paper.k == tuple(range(20, 81, 10))
    assert paper.list_lengths == (1, 3, 5, *range(10, 101, 10))
    assert {
        name: (m.select, *dict(m.parameters).values()) for name, m in paper.methods.items()
    } == {
        "k-NN": ("nearest",),
        "E": ("empirical",),
        "U": ("uniform",),
        "N1": ("normal", "0", "n/60"),
        "N2": ("normal", "2n/15", "n/30"),
        "Exp1": ("exponential", "1/k"),
        "Exp2": ("exponential", "2/k"),
        "W1": ("weibull", "0.25", "n/20"),
        "W2": ("weibull", "0.5", "n/20"),
        "FN1": ("folded_normal", "1", "k"),
        "FN2": ("folded_normal", "1", "k/2"),
        "k-FN1": ("furthest",),
        "k-FN2": ("furthest",),
    }
    for name, method in paper.methods.items():
        assert method.scope == ("per_prediction" if name in PER_PREDICTION else "fixed")
        assert method.recommend == ("least_liked" if name == "k-FN2" else "most_liked")
        assert (method.similarity, method.weights) == ("pearson", "shifted")
        assert (method.significance, method.min_overlap) == (50, 2)
        assert method.combiner == "mean_centered"


@pytest.mark.parametrize(
    ("name", "scope"), [("like-for-like", "fixed"), ("literal", "per_prediction")]
)
def test_the_two_readings_differ_from_paper_only_in_scope(name, scope):
    expected = load_config("paper").as_json() | {"name": name}
    for section in (expected["model"], *expected["methods"].values()):
        section["neighborhood"] = scope
    assert load_config(name).as_json() == expected
    assert list(load_config(name).methods) == list(expected["methods"])


def test_demo_differs_from_paper_only_in_its_data():
    paper, demo = load_config("paper", ["synthetic"]), load_config("demo")
    assert demo == paper.model_copy(update={"name": "demo"})
    assert list(demo.methods) == list(paper.methods)
