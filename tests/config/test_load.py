import pickle
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from running import config_keys

from kpn_cli.config.builtin import builtin_names
from kpn_cli.config.experiment import Config
from kpn_cli.config.formula import parse_formula
from kpn_cli.config.load import load_config
from kpn_cli.errors import KpnError

MINIMAL = """\
datasets: [synthetic]
k: [5]
list_lengths: [10]
methods:
  k-NN: {select: nearest}
"""


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def of_text(text, encoding="utf-8"):
        Path("mine.yaml").write_text(text, encoding)
        return load_config("mine.yaml")

    return of_text


def refusal(load, text):
    with pytest.raises(KpnError) as caught:
        load(text)
    assert "\n" not in str(caught.value)
    assert len(str(caught.value)) < 400
    return str(caught.value)


def test_the_defaults(load):
    config = load(MINIMAL)
    assert (config.name, config.seeds, config.baseline) == ("mine", (0,), "k-NN")
    assert (config.split.kind, config.split.test_fraction) == ("holdout", 0.2)
    assert (config.evaluate_users, config.relevant) == ("all", "positive")
    method = config.methods["k-NN"]
    assert (method.similarity, method.weights) == ("cosine", "positive")
    assert (method.significance, method.min_overlap) == (1, 1)
    assert (method.neighborhood, method.combiner) == ("fixed", "weighted_sum")


def test_a_method_overrides_the_model_even_with_a_default_value(load):
    config = load(
        MINIMAL + "  own: {select: uniform, similarity: cosine, pool: null, k: [9, 2]}\n"
        "  top: {select: popular}\nmodel: {similarity: pearson, pool: 50}\n"
    )
    shared, own, _ = config.methods.values()
    assert (shared.similarity, shared.pool) == ("pearson", 50)
    assert (own.similarity, own.pool) == ("cosine", None)
    assert [one.key for one in config.settings] == [("k-NN", 5), ("own", 2), ("own", 9), ("top", 0)]
    assert Config.of(config.as_json()) == config


def test_text_stays_as_typed(load):
    names = ["no", "007", "1e3", "null", "1.50", "2024-01-01", "Zoë"]
    text = MINIMAL + "".join(f"  {name}: {{select: exponential, rate: 1e-3}}\n" for name in names)
    for encoding in ("utf-8", "utf-8-sig", "utf-16", "cp1252"):
        config = load(text + "baseline: 007\nseeds: [010]\n", encoding)
        assert list(config.methods)[1:] == names
        assert (config.baseline, config.seeds) == ("007", (10,))
        assert config.methods["no"].parameters == (("rate", "1e-3"),)


def test_a_name_that_is_not_prose_keeps_its_letters(load):
    for name in ("½β", "👩\u200d🔬"):
        assert load(f"{MINIMAL}name: {name}\n").name == name


def test_one_value_needs_no_brackets(load):
    text = MINIMAL.replace("[synthetic]", "{name: a, path: a.csv}").replace("[5]", "5")
    config = load(text)
    assert (config.k, config.datasets[0].path) == ((5,), Path("a.csv"))
    assert load_config("mine.yaml", ["a"]) == config


def test_a_tilde_means_home_only_where_it_can(load, monkeypatch):
    monkeypatch.setenv("HOME", "/home/someone")
    files = "[{name: a, train: ~/a.csv, test: ~old.csv}]"
    config = load(MINIMAL.replace("[synthetic]", files) + "  theirs: {lists: ~theirs.csv}\n")
    assert config.datasets[0].train == Path("/home/someone/a.csv")
    assert config.datasets[0].test == Path("~old.csv")
    assert config.methods["theirs"].lists == Path("~theirs.csv")


def test_anchors_and_merges(load):
    config = load(
        MINIMAL + "  a: &a {select: uniform, pool: 9}\n  b: &b {select: empirical, draw: 4}\n"
        "  c: {<<: *a, pool: 7}\n  d: {<<: [*a, *b]}\n"
    )
    c, d = config.methods["c"], config.methods["d"]
    assert (c.select, c.pool) == ("uniform", 7)
    assert (d.select, d.pool, d.draw) == ("uniform", 9, 4)


@pytest.mark.parametrize(
    ("added", "message"),
    [
        ("seed: [1]", "line 6: seed: unknown key. Did you mean 'seeds'?"),
        ("model: {similarty: cosine}", "model.similarty: unknown key. Did you mean 'similarity'?"),
        ("model: {neighbourhood: fixed}", "Did you mean 'neighborhood'?"),
        ("split: {test_fracton: 0.1}", "Did you mean 'test_fraction'?"),
        ("tune: {metrc: ndcg}", "Did you mean 'metric'?"),
        ("  N: {select: normal, mean: 0, sd: 1, men: 2}", "Did you mean 'mean'?"),
        ("  N: {select: normal, mean: 0, sdd: 1}", "Did you mean 'sd'?"),
        ("  N: {select: norml, mean: 0, sd: 1}", "'norml' is unknown. Did you mean 'normal'?"),
        ("  N: {selct: nearest}", "Did you mean 'select'?"),
        ("k: [6]", "line 6: the key 'k' is repeated, first on line 2"),
        ("  k-NN: {select: uniform}", "the key 'k-NN' is repeated, first on line 5"),
        ("seeds: [1, 1]", "1 is listed more than once"),
        ("seeds: []", "the list is empty"),
        ("seeds: [-1]", "line 6: seeds: '-1' should be greater than or equal to 0"),
        ("seeds: [1.5]", "'1.5' should be a valid integer"),
        ("seeds:", "an empty value should be a list"),
        ("split: {test_fraction: 20}", "'20' should be less than 1"),
        ("split: {test_fraction: nan}", "'nan'"),
        ("split: temporal", "'temporal' should be keys with values"),
        ("model: {significance: 0}", "model.significance: '0'"),
        ("model: {similarity: Pearsn}", "'Pearsn' should be 'pearson', "),
        ("model: {popularity_discount: -1}", "'-1'"),
        ("relevant: good", "'good' should be positive, all, above_mean or a number"),
        ("baseline: kNN", "line 6: baseline: 'kNN' is no method. Did you mean 'k-NN'?"),
        ("  U: uniform", "methods.U: 'uniform' should be keys with values"),
        ("  '': {select: uniform}", "a name must be visible text"),
        ("  X: {select: exponential, rate: __import__('os')}", "__import__('os')"),
        ("  X: {select: exponential, rate: n**2}", "'n**2' is neither a number nor"),
        ("  X: {select: exponential, rate: n/0}", "'n/0' is out of range"),
        ("  X: {select: exponential, rate: -1}", "'-1' must be above 0"),
        ("  X: {select: exponential, rate: 0}", "'0' must be above 0"),
        ("  X: {select: weibull, shape: 1}", "needs `scale`"),
        ("name: !!python/object/apply:print [x]", "name: ['x'] should be a valid string"),
        ("seeds: [1", "not valid YAML"),
        ("\tseeds: [1]", "line 6: not valid YAML"),
        ("name: a\x07", "not a config in UTF-8 text"),
        ("---\nname: a", "not valid YAML"),
        ("? [a]\n: 1", "a key must be plain text"),
        ("seeds: &loop [*loop]", "too large or too deeply nested"),
        ("seeds: " + "[" * 5000, "not valid YAML"),
    ],
    ids=lambda value: value[:40],
)
def test_a_mistake_is_named_with_its_place(load, added, message):
    found = refusal(load, f"{MINIMAL}{added}\n")
    assert found.startswith("mine.yaml")
    assert message in found


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("# nothing yet\n", "is empty"),
        ("- a\n", "is no config"),
        (MINIMAL.replace("k: [5]\n", ""), "k: this key is required"),
        (MINIMAL.replace("methods", "method"), "Did you mean 'methods'?"),
        (MINIMAL.replace("[5]", "[0]"), "line 2: k: '0' should be greater than or equal to 1"),
        (MINIMAL.replace("[10]", "[10001]"), "'10001' should be less than or equal to 10000"),
        (MINIMAL.replace("synthetic", "mt"), "Did you mean 'MT'?"),
        (MINIMAL.replace("synthetic", "{name: a, pth: a.csv}"), "Did you mean 'path'?"),
        (MINIMAL + "#" * 1_000_000, "too large for a config"),
    ],
    ids=lambda value: value[-30:],
)
def test_an_unusable_file(load, text, message):
    assert message in refusal(load, text)


GIVEN = [{"name": "a", "train": "a.csv", "test": "b.csv"}]
TUNED = {"tune": {}, "split": {"validation_fraction": 0.1}}


def one_method(**keys):
    return {"methods": {"M": keys}}


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        (one_method(), "give either `select`"),
        (one_method(select="nearest", lists="a.csv"), "give either `select`"),
        (one_method(select="nearest", rate=1), "`rate` has no meaning with `select: nearest`"),
        (one_method(select="nearest", **{"from": "furthest"}), "`from` has no meaning"),
        (one_method(select="furthest", discretize="cdf"), "`discretize` has no meaning"),
        (one_method(select="empirical", discretize="cdf"), "`discretize` has no meaning"),
        (one_method(select="popular", similarity="pearson"), "similarity: unknown key"),
        (one_method(select="random", recommend="least_liked"), "recommend: unknown key"),
        (one_method(lists="a.csv", pool=5) | {"datasets": GIVEN}, "pool: unknown key"),
        (one_method(lists="a.csv"), "`lists` fit one split only"),
        (
            one_method(lists="a.csv") | {"datasets": [*GIVEN, GIVEN[0] | {"name": "b"}]},
            "`lists` fit one split only",
        ),
        (
            one_method(select="nearest", orientation="item")
            | {"model": {"neighborhood": "per_prediction"}},
            "M: `orientation: item` needs `neighborhood: fixed`",
        ),
        ({"model": {"neighborhood": "per_prediction", "draw": 5}}, "`draw` chooses once per user"),
        (
            {"model": {"popularity_discount": 0.5, "combiner": "weighted_mean"}},
            "needs the combiner weighted_sum or vote",
        ),
        (
            one_method(select="popular") | {"evaluate_users": "more_than_k_candidates"},
            "needs a user-based",
        ),
        (
            {"model": {"orientation": "item"}, "evaluate_users": "more_than_k_candidates"},
            "needs a user-based",
        ),
        ({"split": {"kind": "kfold", "by": "user"}}, "`by` has no meaning with `kind: kfold`"),
        ({"split": {"folds": 5}}, "`folds` has no meaning with `kind: holdout`"),
        ({"split": {"kind": "temporal", "folds": 3}}, "`folds` has no meaning"),
        ({"split": {"kind": "kfold", "test_fraction": 0.5}}, "`test_fraction` has no meaning"),
        ({"split": {"kind": "kfold"}, "seeds": [0, 1]}, "takes one seed, not [0, 1]"),
        ({"split": {"kind": "kfold"}, "datasets": GIVEN}, "cannot split a dataset that is given"),
        ({"tune": {}}, "go together"),
        ({"split": {"validation_fraction": 0.1}}, "go together"),
        (TUNED | {"evaluate_users": "more_than_k_candidates"}, "needs `evaluate_users: all`"),
        ({"error_decomposition": True}, "needs a method with the combiner mean_centered"),
        ({"datasets": [GIVEN[0], GIVEN[0] | {"name": "A"}]}, "2 datasets are named 'a'"),
        ({"datasets": [{"name": "a", "train": "a.csv"}]}, "both `train` and `test`"),
        ({"methods": {}}, "should not be empty"),
    ],
)
def test_a_senseless_combination_is_refused(keys, message):
    with pytest.raises(KpnError) as caught:
        load_config(config_keys(**keys))
    assert message in str(caught.value)


KEYS = st.sampled_from(
    [*Config.model_fields, "select", "lists", "mean", "rate", "parameters", "kind", "path", "from"]
)
VALUES = st.recursive(
    st.sampled_from(
        [None, "", "1", 2, 0.5, True, "normal", "nearest", "kfold", "n/2", "~nobody/x"]
    ),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=5,
)


@given(st.dictionaries(KEYS, VALUES, max_size=2), st.dictionaries(KEYS, VALUES, max_size=2))
def test_any_keys_give_a_config_or_a_message(keys, method):
    for whole in (config_keys() | keys, config_keys(methods={"M": {"select": "uniform"} | method})):
        try:
            config = load_config(whole)
        except KpnError as error:
            assert str(error).startswith("the config")
        else:
            assert Config.model_validate(config.as_json()) == config


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("0.25", 0.25),
        ("-3", -3),
        ("1e-3", 0.001),
        ("n", 60),
        ("2n/15", 8),
        ("2 * n / 15", 8),
        ("k/2", 10),
        ("1.5k", 30),
        ("2/k", 0.1),
        ("3/n", 0.05),
    ],
)
def test_formulas(text, value):
    assert parse_formula(text).value(n=60, k=20) == pytest.approx(value, rel=1e-15)


@pytest.mark.parametrize("name", builtin_names())
def test_a_config_survives_its_manifest_and_a_pickle(name):
    config = load_config(name)
    assert config.name == name
    assert Config.model_validate(config.as_json()) == config == pickle.loads(pickle.dumps(config))
