"""The frontier and the opening sentences, on values that can be checked on paper."""

import numpy as np
import pytest
from scipy import stats

from kpn_cli.report import seed_tables
from kpn_cli.report.findings import caveats, findings
from kpn_cli.report.frontier import gaps
from kpn_cli.report.summary import against_popularity, summary

NEAREST, KPN, POPULAR = {"select": "nearest"}, {"select": "empirical"}, {"select": "popular"}
ITEM = {"orientation": "item"}
NOISE = np.array([-2, -1, 0, 1, 2]) / 1000


def test_gaps_by_hand():
    # The baseline's (0.2, 0.1) is beaten, which leaves the line from (0.1, 0.5) to (0.3, 0.3).
    diversity = np.array([[[0.3, 0.2, 0.1], [0.2, 0.05, 0.31]]])
    ndcg = np.array([[[0.3, 0.1, 0.5], [0.45, 0.4, 0.9]]])
    expected = [[[0, -0.3, 0], [0.05, -0.1, np.nan]]]
    np.testing.assert_allclose(gaps(diversity, ndcg, 0), expected, atol=1e-12)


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
    assert [(p.k, p.verdict) for p in a.frontier] == [
        *[(10, "baseline"), (20, "baseline"), (10, "beyond"), (20, "beyond"), (None, "behind")]
    ]
    assert (a.frontier[2].low, a.frontier[2].high) == pytest.approx(tuple(expected))


def test_a_setting_past_the_frontiers_end_in_one_seed_has_no_gap(shifted):
    a = shifted({"E": (KPN, 0.02)})
    a.dataset.values["aggregate_diversity"][0, 1, 0] = 0.4
    assert [point.verdict for point in a.frontier[2:]] == ["more diverse", "beyond"]
    assert "No gap is defined for 1 setting" in findings(a)[0].detail


def test_a_rivals_win_is_not_credited_to_kpn(shifted):
    kpn, rival, *_ = findings(shifted({"E": (KPN, 0.001), "item": (NEAREST | ITEM, 0.05)}))
    assert kpn.lead == "k-PN is not shown to beat base at equal diversity."
    assert "none lies surely beyond" in kpn.text
    assert rival.lead == "A rival to k-PN beats base at equal diversity."
    assert "item at k = " in rival.text and "+0.0500" in rival.text


def test_a_kpn_win_is_stated_with_its_size(shifted):
    first = findings(shifted({"E": (KPN, 0.02)}))[0]
    assert first.lead == "k-PN beats base at equal diversity."
    assert "+0.0200 (+0.0175 to +0.0225)" in first.text


@pytest.mark.parametrize(("shift", "credited"), [(0.05, False), (0.09, True)])
def test_item_based_kpn_is_judged_against_item_based_knn(shifted, shift, credited):
    a = shifted({"item": (NEAREST | ITEM, 0.05), "item-E": (KPN | ITEM, shift)})
    first = findings(a)[0]
    assert first.lead.startswith("k-PN with another orientation beats base")
    assert ("sampling is not shown to be the cause" not in first.lead) == credited
    assert [point.gap for point in a.control_frontier] == pytest.approx([shift - 0.05] * 2)


def test_few_seeds_give_no_verdict(shifted):
    a = shifted({"E": (KPN, 0.2)}, seeds=4)
    assert findings(a)[0].lead == "Too few seeds to say whether k-PN beats base."
    assert any("no p-value" in caveat for caveat in caveats(a))


@pytest.mark.parametrize(
    ("kind", "words"),
    [("holdout", "re-split"), ("temporal", "repeat the draws"), ("kfold", "appear as seeds")],
)
def test_the_caveat_on_seeds_fits_the_split(shifted, kind, words):
    a = shifted({"E": (KPN, 0.02)}, split={"kind": kind})
    assert words in caveats(a)[0]
    assert ("this one split only" in findings(a)[0].text) == (kind == "temporal")


def test_losses_to_popularity_name_their_k(made_up):
    methods = {"good": NEAREST, "some": KPN, "bad": KPN, "top": POPULAR, "r": {"select": "random"}}
    ndcg = [[[0.3, 0.2, 0.4], [0.1, 0.3, 0.1], [0.1] * 3, [0.2] * 3, [0] * 3]]
    a = made_up({"ndcg": ndcg}, methods=methods)
    expected = (
        "On nDCG at l = 10, bad loses to the most popular items at every k; "
        "some loses only at k = 10 and 30."
    )
    assert against_popularity(a) == expected
    assert expected in " ".join(summary(a.run).split())
    assert expected in [finding.text for finding in findings(a)]


def test_an_empty_value_is_no_loss_to_popularity(made_up):
    a = made_up({"ndcg": [[[0.3, np.nan], [0.2, 0.2]]]}, methods={"a": NEAREST, "top": POPULAR})
    assert against_popularity(a).startswith("No method loses")


def test_the_summary_aligns_wide_names_and_states_scopes_that_differ(made_up):
    values = {"ndcg": [[[0.25], [0.5]]]}
    alike = made_up(values, methods={"近邻": NEAREST, "E": KPN})
    assert summary(alike.run).splitlines()[1:4] == [
        "method    nDCG",
        "近邻    0.2500",
        "E       0.5000",
    ]
    mixed = made_up(values, methods={"a": NEAREST | {"neighborhood": "per_prediction"}, "E": KPN})
    assert "a       per prediction  0.2500" in summary(mixed.run)
    mixed.dataset.info["synthetic"] = True
    assert "Scopes differ" in summary(mixed.run) and "synthetic data" in summary(mixed.run)


def test_a_gain_over_other_values_of_k_says_so(shifted):
    a = shifted({"E": (KPN, 0.02)})
    assert "different values of k" not in str(findings(a))
    a = shifted({"E": (KPN, 0.02)})
    a.dataset.present[:, 1, 0] = False
    assert "different values of k" in str(findings(a))


def test_the_mean_gain_of_kpn_leaves_out_other_models(shifted):
    a = shifted({"E": (KPN, 0.02), "again": (KPN, 0.02), "item-E": (KPN | ITEM, 0.3)})
    columns = {column.key: column.values for column in seed_tables.gains(a, a.l).columns}
    assert columns["method"][-1] == "k-PN, same model"
    assert columns["ndcg"][-1] == pytest.approx(columns["ndcg"][0])
