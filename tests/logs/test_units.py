"""Results do not depend on the unit of the ratings."""

import numpy as np
import pytest
from reference import examples
from reference.bridge import engine_of, named_lists, run
from running import records

from kpn_cli._kernels.digits import significant
from kpn_cli.data.units import in_natural_unit

METHODS = {
    f"{similarity} {combiner} {side}": {"select": "nearest", "weights": "shifted"}
    | {"similarity": similarity, "combiner": combiner, "orientation": side}
    for similarity in ("pearson", "cosine", "centered_cosine")
    for combiner in ("mean_centered", "weighted_mean", "weighted_sum")
    for side in ("user", "item")
} | {"discount": {"select": "empirical", "popularity_discount": 5}}


def times(table, factor):
    return {user: {item: r * factor for item, r in own.items()} for user, own in table.items()}


def orders(table):
    lists = named_lists(engine_of(table, METHODS, [2, 9]), 30)
    return {setting: {u: list(own[u]) for u in own} for setting, own in lists.items()}


@pytest.mark.parametrize("scale", examples.SCALES)
def test_no_list_depends_on_the_unit(scale):
    table = examples.ratings(1, 60, 50, 25, scale)
    expected = orders(table)
    for factor in (1e-10, 1e9, 1 / 3, 1e-200):
        assert orders(times(table, factor)) == expected, factor


def test_metrics_keep_their_values_and_errors_take_the_unit(tmp_path):
    table = examples.ratings(2, 40, 30, 25, "halves")
    config = {"k": [4], "list_lengths": [5], "relevant": "above_mean", "error_decomposition": True}
    config["methods"] = {"m": METHODS["pearson mean_centered user"]}
    (values, (usual,)), (tiny_values, (tiny,)) = (
        run(config, tmp_path / str(factor), times(table, factor)) for factor in (1, 1e-10)
    )
    assert tiny_values[0] == pytest.approx(values[0], rel=1e-11)
    errors = [stored.results["error_decomposition"][0]["rmse"] for stored in (usual, tiny)]
    assert errors[1] / errors[0] == pytest.approx(1e-10, rel=1e-11, abs=0)


def test_tiny_scores_keep_their_order_and_their_digits(kpn):
    arguments = ["--method", "k-NN", "--k", 5, "-l", 3, "--user", "ann"]
    rows = records(kpn("recommend", "quick", "--data", "tiny-ratings.csv", *arguments).stdout)
    assert [row["item"] for row in rows] == ["i9", "i8", "i7"]
    # The cosine is 10 / sqrt(10^2 + 1^2 + ... + 9^2).
    assert float(rows[0]["score"]) == pytest.approx(9e-11 * 10 / 385**0.5, rel=1e-9, abs=0)


def test_a_steep_discount_still_orders_items():
    fans = {f"fan {at}": {"a": 1, "x": 1 + (at == 0), "y": 1} for at in range(300)}
    method = {"select": "nearest", "popularity_discount": 5}
    for seed in range(6):
        engine = engine_of(fans | {"u": {"a": 1}}, {"m": method}, [300], seed)
        assert list(named_lists(engine, 2)["m", 300]["u"]) == ["x", "y"]


@pytest.mark.parametrize(
    ("values", "scaled", "unit"),
    [
        ([0, 0.5, 4.5], [0, 1, 9], 0.5),
        ([3e-10, -4e-10], [1.5, -2], 2e-10),
        ([0, 0], [0, 0], 1),
        ([2, 2 * np.pi], [1, np.pi], 2),
    ],
)
def test_the_unit_worked_on_paper(values, scaled, unit):
    found = in_natural_unit(np.array(values, float))
    assert (found[0].tolist(), found[1]) == (scaled, pytest.approx(unit, abs=0, rel=1e-15))


def test_scores_are_shown_to_ten_digits():
    values = np.array([2 / 3, 0.999999999999, 2e15 / 3, 0, 3e-12])
    assert significant(values).tolist() == [0.6666666667, 1, 6.666666667e14, 0, 3e-12]
