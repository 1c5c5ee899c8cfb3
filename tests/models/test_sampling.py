"""Draws follow their distributions. Frequencies are seeded, so these tests never flicker."""

import itertools
import math
from collections import Counter

import numpy as np
import pytest
from reference import chance
from reference.bridge import engine_of, method_of
from reference.examples import BY_RANK, SAMPLERS
from scipy import stats

from kpn_cli.config.distributions import DISTRIBUTIONS
from kpn_cli.data.randomness import hashes, streams, uniforms
from kpn_cli.models.neighborhood.rank_weights import RankWeights
from kpn_cli.models.neighborhood.sampling import SamplingWeights, draw, shuffle

SIGNIFICANCE = 1e-6


def table_1(name, n, k):
    return {
        "N1": lambda: stats.norm(0, n / 60),
        "N2": lambda: stats.norm(2 * n / 15, n / 30),
        "Exp1": lambda: stats.expon(scale=k),
        "Exp2": lambda: stats.expon(scale=k / 2),
        "W1": lambda: stats.weibull_min(0.25, scale=n / 20),
        "W2": lambda: stats.weibull_min(0.5, scale=n / 20),
        "FN1": lambda: stats.foldnorm(1, scale=k),
        "FN2": lambda: stats.foldnorm(1, scale=k / 2),
    }[name]()


def order_probabilities(weights, count):
    orders = {(): 1.0}
    for _ in range(count):
        longer = {}
        for order, probability in orders.items():
            left = {at: weight for at, weight in enumerate(weights) if at not in order}
            total = math.fsum(left.values())
            longer |= {(*order, at): probability * weight / total for at, weight in left.items()}
        orders = longer
    return orders


def assert_frequencies(counts, probabilities, trials):
    """A two-sided exact binomial test of each outcome."""
    assert counts.keys() <= probabilities.keys()
    seen = np.array([counts[outcome] for outcome in probabilities])
    law = stats.binom(trials, np.minimum(list(probabilities.values()), 1))
    assert np.minimum(law.cdf(seen), law.sf(seen - 1)).min() > SIGNIFICANCE


def many_streams(count):
    return streams(0, "test", hashes(str(number) for number in range(count)))


def draw_from(logs, count, states):
    logs = np.array(logs, float)
    sizes = np.full(len(states), len(logs))
    urns = SamplingWeights(np.zeros(len(states), np.int64), sizes, np.exp(logs), logs)
    return draw(urns, count, states).positions.reshape(len(states), -1).tolist()


def log_weights(method, n, k):
    return RankWeights(method, DISTRIBUTIONS[method.select], k).logs(n)


def test_the_generator_is_splitmix64():
    first_outputs_from_0 = [0xE220A8397B1DCDAF, 0x6E789E6AA1B965F4, 0x06C45D188009454F]
    assert uniforms(0, 3).tolist() == [(bits >> 11) / 2**53 for bits in first_outputs_from_0]


@pytest.mark.parametrize(("n", "k"), [(1, 1), (7, 3), (100, 80), (2000, 20)])
@pytest.mark.parametrize("name", BY_RANK)
def test_densities_and_masses_are_scipys(name, n, k):
    law, ranks = table_1(name, n, k), np.arange(1, n + 1)
    lower, upper = law.cdf(ranks) - law.cdf(ranks - 1), law.sf(ranks - 1) - law.sf(ranks)
    masses = np.where(ranks < law.median(), lower, upper)
    for discretize, expected in (("density", law.pdf(ranks)), ("cdf", masses)):
        keys = SAMPLERS[name] | {"discretize": discretize}
        logs = log_weights(method_of(keys), n, k)
        np.testing.assert_allclose(np.exp(logs), expected, rtol=1e-9, atol=1e-300)
        # Where scipy's weights underflow, the logs must still be right.
        np.testing.assert_allclose(logs, chance.rank_log_weights(keys, n, k), rtol=1e-9, atol=1e-9)


@pytest.mark.parametrize("shift", [0, -459, -2000], ids=["plain", "tiny", "underflowing"])
def test_each_order_is_drawn_as_often_as_it_should_be(shift):
    weights, trials = [5, 1, 3, 0.2, 2], 20_000
    orders = draw_from(np.log(weights) + shift, 3, many_streams(trials))
    assert_frequencies(Counter(map(tuple, orders)), order_probabilities(weights, 3), trials)


def test_small_weights_keep_their_proportions_once_a_huge_one_is_gone():
    weights, trials = [1, 1e30, 3, 1e60, 2], 20_000
    orders = draw_from(np.log(weights), 4, many_streams(trials))
    assert_frequencies(Counter(map(tuple, orders)), order_probabilities(weights, 4), trials)


def test_a_shuffle_gives_each_order_equally_often():
    trials = 20_000
    orders = shuffle(np.full(trials, 5), 3, many_streams(trials)).positions.reshape(-1, 3).tolist()
    assert_frequencies(Counter(map(tuple, orders)), order_probabilities([1] * 5, 3), trials)


@pytest.mark.parametrize("count", [1, 9, 200])
def test_urns_of_mixed_sizes_give_the_references_draws(count):
    rng = np.random.default_rng(count)
    sizes = rng.permutation([0, 0, 1, 2, 3, 4, 5, 7, 8, 9, 16, 17, 31, 33, 64, 65, 130])
    offsets, states = np.cumsum(sizes) - sizes, many_streams(len(sizes))
    logs = -rng.random(sizes.sum()) * np.repeat(rng.choice([1, 50, 3000], len(sizes)), sizes)
    weighted = draw(SamplingWeights(offsets, sizes, np.exp(logs), logs), count, states)
    even = shuffle(sizes, count, states)
    for at, (offset, size, state) in enumerate(zip(offsets, sizes, states.tolist(), strict=True)):
        found = [d.positions[d.starts[at] : d.starts[at + 1]].tolist() for d in (weighted, even)]
        assert found[0] == chance.drawn(logs[offset : offset + size], count, state)
        assert found[1] == chance.shuffled(range(size), state)[:count]


def test_n1_draws_80_of_100_although_its_density_underflows():
    logs = log_weights(method_of(SAMPLERS["N1"]), 100, 80)
    assert np.exp(logs[70]) == 0
    for order in draw_from(logs, 80, many_streams(50)):
        assert sorted(order) == list(range(80))


CANDIDATES = range(1, 61)
RATERS = [x for x in CANDIDATES if x % 4 != 2]
TRIALS = 1500


def weight(x):
    return 1 / math.hypot(1, x)


@pytest.fixture(scope="module")
def scorers():
    """{method: how often each candidate scored one item}, with k = 2, over many equal worlds.

    In each, the candidate of rank x has the cosine `weight(x)` with the user. The item's vote is
    a sum of up to two such weights, which tells whose they are.
    """
    table = {}
    for world in range(TRIALS):
        table[f"{world}"] = {f"common {world}": 1}
        for x in CANDIDATES:
            table[f"{world} {x}"] = {f"common {world}": 1, f"{x in RATERS} {world}": x}
    methods = {
        f"{name} {scope}": keys | {"neighborhood": scope, "combiner": "vote"}
        for name, keys in SAMPLERS.items()
        for scope in ("fixed", "per_prediction")
    }
    engine = engine_of(table, methods, [2])
    users = np.flatnonzero([" " not in user for user in engine.train.user_ids])
    is_target = np.array([item.startswith("True") for item in engine.train.catalog.ids] + [False])
    lists = engine.lists(users, 2)

    teams = [team for size in (1, 2) for team in itertools.combinations(RATERS, size)]
    sums = np.array([sum(map(weight, team)) for team in teams])
    counts = {name: Counter() for name in methods}
    for (name, *_), items, scores in zip(engine.settings, lists.items, lists.scores, strict=True):
        for vote, times in Counter(scores[is_target[items]].tolist()).items():
            (at,) = np.flatnonzero(abs(sums - vote) < 1e-9)
            counts[name].update(dict.fromkeys(teams[at], times))
    return counts


@pytest.mark.parametrize("scope", ["fixed", "per_prediction"])
@pytest.mark.parametrize("name", SAMPLERS)
def test_neighbours_are_included_with_their_exact_probabilities(scorers, name, scope):
    eligible = CANDIDATES if scope == "fixed" else RATERS
    if name in BY_RANK:
        weights = table_1(name, len(eligible), 2).pdf(np.arange(1, len(eligible) + 1)).tolist()
    else:
        weights = [weight(x) if name == "E" else 1 for x in eligible]
    inclusion = dict.fromkeys(eligible, 0.0)
    for order, probability in order_probabilities(weights, 2).items():
        for at in order:
            inclusion[eligible[at]] += probability
    assert_frequencies(scorers[f"{name} {scope}"], {x: inclusion[x] for x in RATERS}, TRIALS)


def test_masses_too_small_for_a_float_keep_their_order():
    """Far below the scale, F(x) is (x / scale)^shape, which dwarfs F(x - 1)."""
    method = method_of({"select": "weibull", "shape": 200, "scale": 1000, "discretize": "cdf"})
    np.testing.assert_allclose(log_weights(method, 6, 3), 200 * np.log(np.arange(1, 7) / 1000))
