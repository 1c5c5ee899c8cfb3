"""What says nothing where all ratings are equal is left out, with the reason."""

from pathlib import Path

import pytest
from running import metric_values, write_config, write_rows

REASON = "all the relevant ratings are equal"


@pytest.fixture
def clicks(shop):
    write_rows("shop.csv", [row[:2] for row in shop])


def pooled_ndcg():
    return {value for key, value in metric_values("results/small").items() if "ndcg_pooled" in key}


@pytest.mark.parametrize("metrics", [None, ["ndcg_pooled"]])
def test_the_pooled_ndcg_is_empty_and_the_report_says_why(kpn, clicks, metrics):
    write_config(seeds=[0, 1], metrics=metrics)
    assert kpn("run", "small.yaml").stderr.count(REASON) == 1
    assert pooled_ndcg() == {""}
    kpn("report")
    assert REASON in Path("results/small/report.html").read_text("utf-8")


@pytest.mark.parametrize(("relevant", "is_empty"), [(5, True), (4, False)])
def test_it_is_the_relevant_ratings_that_must_differ(kpn, shop, relevant, is_empty):
    write_config(relevant=relevant)
    assert (REASON in kpn("run", "small.yaml").stderr) == is_empty
    assert (pooled_ndcg() == {""}) == is_empty


def test_it_cannot_tune(kpn, clicks):
    write_config(tune={"metric": "ndcg_pooled"}, split={"validation_fraction": 0.2})
    assert REASON in kpn("run", "small.yaml", fails=True).stderr


def test_errors_of_prediction_are_left_out_too(kpn, clicks):
    write_config(error_decomposition=True, model={"combiner": "weighted_mean"})
    assert "all the training ratings are equal" in kpn("run", "small.yaml").stderr
    kpn("report")
    assert not Path("results/small/tables/shop/error_decomposition.csv").exists()
