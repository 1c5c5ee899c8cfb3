import numpy as np
import pytest
import scikit_posthocs
from scipy import stats

from kpn_cli.paper.cells import LENGTHS
from kpn_cli.paper.figures.ranks import cliques
from kpn_cli.paper.published import published_cells
from kpn_cli.paper.ranks import friedman
from kpn_cli.report.gains import gain, gain_of
from kpn_cli.report.statistics import estimate, holm, paired_t


@pytest.mark.parametrize(("seeds", "methods"), [(5, 3), (10, 13), (7, 6)])
@pytest.mark.parametrize("decimals", [0, 6], ids=["ties", "no ties"])
def test_friedman_and_nemenyi_equal_the_libraries(seeds, methods, decimals):
    random = np.random.default_rng(seeds)
    blocks = (random.normal(size=(seeds, methods)) + 2 * np.arange(methods)).round(decimals)
    test, expected = friedman(blocks), scikit_posthocs.posthoc_nemenyi_friedman(blocks).to_numpy()
    assert (test.statistic, test.p) == pytest.approx(tuple(stats.friedmanchisquare(*blocks.T)))
    assert test.nemenyi() == pytest.approx(expected, abs=1e-9)
    apart = np.abs(test.mean_ranks - test.mean_ranks[0]) > test.critical_difference
    assert apart.any() and list(apart) == list(expected[0] < 0.05)


def test_critical_difference_is_demsars():
    # Demsar (2006), Table 5: q = 2.569 for four methods.
    test = friedman(np.random.default_rng(0).normal(size=(14, 4)))
    assert test.critical_difference == pytest.approx(2.569 * (4 * 5 / (6 * 14)) ** 0.5, abs=1e-3)


def test_two_methods_give_the_sign_tests_statistic():
    test = friedman(np.array([[2.0, 1]] * 7 + [[1, 2]]))
    assert test.statistic == pytest.approx((7 - 1) ** 2 / 8)
    assert test.mean_ranks.tolist() == [9 / 8, 15 / 8]


def test_rank_one_follows_the_metrics_direction_and_empty_methods_are_left_out():
    test = friedman(np.array([[1, 2, np.nan]] + [[1, 2, 3]] * 4), lower_is_better=True)
    np.testing.assert_equal(test.mean_ranks, [1, 2, np.nan])
    assert test.methods == 2


@pytest.mark.parametrize(
    "blocks",
    [np.tile([1.0, 2, 3], (4, 1)), np.ones((6, 3)), np.ones((6, 1)), np.full((6, 3), np.nan)],
    ids=["four seeds", "all tied", "one method", "all empty"],
)
def test_no_p_value(blocks):
    test = friedman(blocks)
    assert (
        np.isnan(test.p) and np.isnan(test.nemenyi()).all() and np.isnan(test.critical_difference)
    )


@pytest.mark.parametrize("comparisons", [1, 42])
def test_intervals_equal_scipys(comparisons):
    samples = np.random.default_rng(0).normal(size=(6, 3))
    expected = stats.ttest_1samp(samples, 0).confidence_interval(1 - 0.05 / comparisons)
    np.testing.assert_allclose(estimate(samples, comparisons).interval, expected)


def test_one_seed_has_no_interval():
    np.testing.assert_equal(tuple(estimate(np.array([3.0]))), (3, np.nan, np.nan))


def test_paired_t_equals_scipys():
    ours, theirs = np.random.default_rng(0).random((2, 30))
    assert paired_t(ours - theirs) == pytest.approx(tuple(stats.ttest_rel(ours, theirs)))
    assert np.isnan(paired_t(np.zeros(5))).all()


def test_holm_by_hand():
    adjusted = holm(np.array([0.04, np.nan, 0.01, 0.03, 0.6, 0.7]))
    np.testing.assert_allclose(adjusted, [0.12, np.nan, 0.05, 0.12, 1, 1])


def test_cliques_are_the_longest_runs():
    assert cliques(np.array([1, 1.5, 2, 2.8, 6]), 1) == [(0, 2), (2, 3)]


TWO = {"a": {"select": "nearest"}, "b": {"select": "empirical"}}


def test_a_gain_is_a_ratio_of_means_and_above_zero_is_better(made_up):
    # The baseline has no hit in one seed, whose own ratio would be infinite.
    values = [[[0], [0.1]], [[0.4], [0.4]], [[0.2], [0.4]]]
    a = made_up({"ndcg": values, "gini": values}, methods=TWO)
    assert gain(a.run, a.dataset, "ndcg", ["b"]).mean == pytest.approx(50)
    assert gain(a.run, a.dataset, "gini", ["b"]).mean == pytest.approx(-50)


def test_a_gain_over_lengths_is_the_one_that_the_paper_quotes():
    # Section 5.5 gives 23.01% for E on MT. The ratio of the two rows' means would be 20.32%.
    cells = published_cells()
    own, base = (np.array([[cells[18, row, l] for l in LENGTHS]]) for row in ("E", "k-NN"))
    assert gain_of(own, base, "ndcg_pooled").mean == pytest.approx(23.01, abs=0.005)


def test_a_gains_interval_covers_the_truth_95_times_in_100():
    random, covered = np.random.default_rng(0), 0
    for _ in range(2000):
        values = random.normal([1, 1.5], 0.1, (10, 2)) + random.normal(0, 0.1, (10, 1))
        _, low, high = gain_of(values[:, 1:], values[:, :1], "ndcg")
        covered += low < 50 < high
    assert stats.binomtest(covered, 2000, 0.95).pvalue > 0.01
