"""Each metric on lists made by hand or at random."""

import math
import random

import pytest
from reference import examples, measures, splitting
from reference.bridge import measured
from reference.recommender import Training

from kpn_cli.metrics.registry import METRICS, chosen_metrics

CATALOGUE = {"u": {"z": 1}, "v": {"z": 1}, "seller": dict.fromkeys("pqrs", 1)}


def test_the_ideal_dcg_is_cut_at_l():
    test = {"u": {"p": 5, "q": 4, "r": 2}}
    assert measured(CATALOGUE, test, {"u": "pqr"}, [2])[2, "ndcg"] == 1
    assert measured(CATALOGUE, test, {"u": "rp"}, [2])[2, "ndcg"] == pytest.approx(0.685, abs=5e-4)


def test_a_user_with_an_empty_list_stays_in_the_mean():
    values = measured(CATALOGUE, {"u": {"p": 1}, "v": {"p": 1}}, {"u": "p", "v": ""}, [1])
    for name in ("precision", "recall", "f1", "f1_pooled", "ndcg", "hit_rate", "mrr", "map"):
        assert values[1, name] == 0.5


@pytest.mark.parametrize("item", "pqrsz")
def test_padding_is_no_item(item):
    """Neither the first item nor, through an index of -1, the last."""
    train = CATALOGUE | {"w": {"own": 1}}
    values = measured(train, {"w": {item: 5}}, {"w": ""}, [1, 6], baseline={"w": [item]})
    for name in ("precision", "ndcg", "aggregate_diversity", "list_fill", "overlap"):
        assert values[1, name] == values[6, name] == 0
    both_short = measured(train, {"w": {item: 5}}, {"w": [item]}, [6], baseline={"w": ["own"]})
    assert both_short[6, "overlap"] == 0


def test_precision_divides_by_l_and_not_by_the_lists_length():
    assert measured(CATALOGUE, {"u": {"p": 1}}, {"u": "p"}, [4])[4, "precision"] == 0.25


def test_coverage_and_gini_heed_the_cut_off():
    values = measured(CATALOGUE, {"u": {"p": 1}}, {"u": "pq", "v": "pr"}, [1, 2])
    assert (values[1, "aggregate_diversity"], values[2, "aggregate_diversity"]) == (0.2, 0.6)
    assert (values[1, "gini"], values[2, "gini"]) == (0.8, 0.5)


def test_mobility_when_the_head_gives_way():
    values = measured(CATALOGUE, {"u": {"p": 1}}, {"u": "p", "v": "p"}, [1])
    assert values[1, "mobility"] == 2 / 5
    assert (values[1, "mobility_down"], values[1, "mobility_up"]) == (1, 1 / 4)
    assert values[1, "mobility_balanced"] == 1 - (0 + 3 / 4) / 2
    assert (values[1, "tail_share"], values[1, "novelty"]) == (1, pytest.approx(math.log2(3)))


def test_a_rating_of_0_or_less_is_a_hit_without_gain():
    values = measured(CATALOGUE, {"u": {"p": 0, "q": -3}}, {"u": "pq"}, [2])
    assert values[2, "precision"] == 1
    assert math.isnan(values[2, "ndcg"])


def test_a_rating_at_the_users_mean_is_not_above_it():
    train = CATALOGUE | {"u": {"x": 0.1, "y": 0.7}}
    assert (0.1 + 0.7) / 2 < 0.4
    values = measured(train, {"u": {"p": 0.4, "q": 0.5}}, {"u": "pq"}, [1, 2], None, "above_mean")
    assert (values[1, "recall"], values[2, "recall"]) == (0, 1)


def test_without_evaluated_users_every_metric_is_empty():
    values = measured(CATALOGUE, {"u": {"p": 1}}, {}, [1])
    assert len(values) == 25 and all(map(math.isnan, values.values()))


def test_the_default_metrics_are_the_papers():
    assert chosen_metrics(None) == list(METRICS)[:11]


@pytest.mark.parametrize("relevant", ["all", "above_mean", 1.0])
@pytest.mark.parametrize("seed", range(18))
def test_all_metrics_equal_the_references(seed, relevant):
    rng, scale = random.Random(seed), list(examples.SCALES)[seed % 9]
    items = rng.choice([2, 7, 40, 300])
    table = examples.ratings(seed, 30, items, items, scale)
    train, test = splitting.train_and_test(table, None, {"test_fraction": 0.4}, seed)
    training = Training(train, seed)

    def random_lists():
        most = rng.choice([len(training.items), min(3, len(training.items))])
        return {user: rng.sample(training.items, rng.randint(0, most)) for user in training.users}

    share = rng.choice([0.1, 0.7, 1])
    lists = {user: own for user, own in random_lists().items() if rng.random() < share}
    baseline = random_lists() if seed % 5 else None
    lengths = sorted(rng.sample([1, 2, 3, 5, 10, 50, 100, 101, 150, 400], 4))
    gains = measures.relevant_gains(splitting.usable(test, training), training, relevant)
    expected = {
        (l, name): value
        for l in lengths
        for name, value in measures.all_metrics(lists, baseline, gains, training, l).items()
    }
    found = measured(train, test, lists, lengths, baseline, relevant, seed)
    assert found == pytest.approx(expected, abs=1e-12, nan_ok=True)


def test_the_metrics_of_diversity_on_paper():
    """p = (3, 4, 0), q = (0, 3, 4) and r = (0, 0, 2) have the cosines pq 0.48, qr 0.8 and pr 0."""
    train = {"a": {"p": 3}, "b": {"p": 4, "q": 3}, "c": {"q": 4, "r": 2}}
    train |= {user: {"z": 1} for user in "uvw"}
    values = measured(train, {"u": {"p": 1}}, {"u": "pqr", "v": "qr", "w": "q"}, [1, 2, 3])
    assert math.isnan(values[1, "intra_list_diversity"])
    assert values[2, "intra_list_diversity"] == pytest.approx((0.52 + 0.2) / 2)
    assert values[3, "intra_list_diversity"] == pytest.approx((1 - 1.28 / 3 + 0.2) / 2)
    # At l = 3, p is listed once, q three times and r twice.
    assert values[3, "average_popularity"] == pytest.approx((2 + 3 * 2 + 2 * 1) / 6)
    assert values[3, "entropy"] == pytest.approx(math.log2(6) / 6 + 1 / 2 + math.log2(3) / 3)
    assert values[1, "entropy"] == pytest.approx(0.9183, abs=5e-5)


def test_ndcg_by_thirds_of_the_users_on_paper():
    sizes = {"a": 1, "b": 2, "c": 3, "d": 4, "e": 5, "seller": 8}
    train = {user: dict.fromkeys("12345pqr"[:size], 1) for user, size in sizes.items()}
    lists = {"a": "p", "b": "q", "c": "qp", "d": "qrp", "e": "p", "seller": ""}
    values = measured(train, {user: {"p": 1} for user in "abcde"}, lists, [3])
    assert values[3, "ndcg_light"] == 0.5
    assert values[3, "ndcg_medium"] == pytest.approx((1 / math.log2(3) + 0.5) / 2)
    assert values[3, "ndcg_heavy"] == 1
