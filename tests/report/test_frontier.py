"""The frontier and the gains, on values that can be checked on paper."""

import numpy as np
import pytest
from scipy import stats

from kpn_cli.paper import equal_diversity
from kpn_cli.paper.claims import gains
from kpn_cli.paper.equal_diversity import against_controls
from kpn_cli.report.frontier import against_baseline, gaps
from kpn_cli.report.provenance import seeds_note

NEAREST, KPN, POPULAR = {"select": "nearest"}, {"select": "empirical"}, {"select": "popular"}
ITEM = {"orientation": "item"}
NOISE = np.array([-2, -1, 0, 1, 2]) / 1000


def frontier(a):
    return against_baseline(a.run, a.dataset)


def finding(a):
    return equal_diversity.finding(a, frontier(a), against_controls(a))


def test_gaps_by_hand():
    # The baseline's (0.2, 0.1) is beaten, which leaves the line from (0.1, 0.5) to (0.3, 0.3).
    base = np.array([[[0.3, 0.2, 0.1], [0.3, 0.1, 0.5]]])
    other = np.array([[[0.2, 0.05, 0.31], [0.45, 0.4, 0.9]]])
    np.testing.assert_allclose(gaps(base, base), [[0, -0.3, 0]], atol=1e-12)
    np.testing.assert_allclose(gaps(other, base), [[0.05, -0.1, np.nan]], atol=1e-12)


@pytest.fixture
def shifted(made_up):
    """Methods whose nDCG is the baseline's plus a shift and some noise, at the same diversity."""

    def analysis(methods, seeds=5, **keys):
        shifts = np.array([0, *(shift for _, shift in methods.values())])
        noise = NOISE[:seeds, None] * np.arange(len(shifts))
        ndcg = np.array([0.3, 0.5]) + (shifts + noise)[..., None]
        values = {"ndcg": ndcg, "aggregate_diversity": np.broadcast_to([0.3, 0.1], ndcg.shape)}
        named = {"base": NEAREST} | {name: method for name, (method, _) in methods.items()}
        return made_up(values, methods=named, **keys)

    return analysis


def test_intervals_are_corrected_for_the_settings_with_a_gap(shifted):
    a = shifted({"E": (KPN, 0.02), "top": (POPULAR, -0.1)})
    # Two of E, and popularity once, since k does not change it.
    expected = stats.ttest_1samp(0.02 + NOISE, 0).confidence_interval(1 - 0.05 / 3)
    assert [(p.k, p.verdict) for p in frontier(a)] == [
        *[(10, "baseline"), (20, "baseline"), (10, "beyond"), (20, "beyond"), (None, "behind")]
    ]
    assert (frontier(a)[2].low, frontier(a)[2].high) == pytest.approx(tuple(expected))


def test_a_setting_past_the_frontiers_end_in_one_seed_has_no_gap(shifted):
    a = shifted({"E": (KPN, 0.02)})
    a.dataset.methods["E"].trials[0].metrics["aggregate_diversity", 10] = 0.4
    assert [point.verdict for point in frontier(a)[2:]] == ["more diverse", "beyond"]
    assert "and 1 past its most diverse end" in finding(a)


def test_a_rivals_win_is_not_credited_to_kpn(shifted):
    text = finding(shifted({"E": (KPN, 0.001), "item": (NEAREST | ITEM, 0.05)}))
    assert "k-PN is not shown to beat base: of 2 settings with its model, 0 lie beyond" in text
    assert "k-PN beats base" in finding(shifted({"E": (KPN, 0.02)}))


@pytest.mark.parametrize(("shift", "credited"), [(0.05, False), (0.09, True)])
def test_item_based_kpn_is_judged_against_item_based_knn(shifted, shift, credited):
    a = shifted({"item": (NEAREST | ITEM, 0.05), "item-E": (KPN | ITEM, shift)})
    assert "base" not in finding(a) and ("k-PN beats item" in finding(a)) == credited
    assert [point.gap for point in against_controls(a)] == pytest.approx([shift - 0.05] * 2)


def test_a_grid_of_models_gets_one_sentence(made_up):
    grid = {"shrinkage": [0, 5]}
    methods = {"base": NEAREST | grid, "E": KPN | grid}
    ndcg = np.broadcast_to([0.3, 0.5], (5, 4, 2))
    a = made_up({"ndcg": ndcg, "aggregate_diversity": 1 - ndcg}, methods=methods)
    assert finding(a).count("k-PN") == 1 and "beat base: of 4 settings" in finding(a)


def test_few_seeds_give_no_verdict(shifted):
    assert "too few seeds to say" in finding(shifted({"E": (KPN, 0.2)}, seeds=4))


@pytest.mark.parametrize(
    ("kind", "words"),
    [("holdout", "re-split"), ("temporal", "share one split"), ("kfold", "5 folds")],
)
def test_the_caveat_on_seeds_fits_the_split_that_was_used(shifted, kind, words):
    a = shifted({"E": (KPN, 0.02)}, split={"kind": kind})
    assert words in seeds_note(a.dataset)
    a.dataset.record.summaries[0]["split"] = {"kind": "last"}
    assert "share one split" in seeds_note(a.dataset)


def test_the_mean_gain_of_kpn_leaves_out_other_models(shifted):
    a = shifted({"E": (KPN, 0.02), "again": (KPN, 0.02), "item-E": (KPN | ITEM, 0.3)})
    columns = {column.key: column.values for column in gains(a, a.l).columns}
    assert columns["method"][-1] == "k-PN, same model"
    assert columns["ndcg"][-1] == pytest.approx(columns["ndcg"][0])
