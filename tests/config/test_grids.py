"""From lists of values to named settings."""

from pathlib import Path

import pytest

from kpn_cli.config.experiment import Config
from kpn_cli.config.load import load_config, setting_named
from kpn_cli.errors import KpnError


@pytest.fixture
def loaded(tmp_path):
    def load(methods, more="k: [3, 8]"):
        text = f"datasets: MT\nlist_lengths: 5\n{more}\nmethods: {{{methods}}}\n"
        Path(tmp_path, "grid.yaml").write_text(text)
        return load_config(tmp_path / "grid.yaml")

    return load


def test_names_have_the_order_and_spelling_typed(loaded):
    config = loaded("E: {popularity_discount: [.50, 0], algorithm: ease, l2: [5e2, 50]}")
    assert [(name, m.popularity_discount, m.l2) for name, m in config.methods.items()] == [
        ("E:popularity_discount=.50:l2=5e2", 0.5, 500),
        ("E:popularity_discount=.50:l2=50", 0.5, 50),
        ("E:popularity_discount=0:l2=5e2", 0, 500),
        ("E:popularity_discount=0:l2=50", 0, 50),
    ]
    assert Config.of(config.as_json(), stored=True).methods == config.methods
    assert list(loaded("E: {algorithm: ease, l2: [5]}").methods) == ["E"]


def test_lists_in_the_model_reach_the_methods_that_have_a_use_for_them(loaded):
    config = loaded(
        "a: {select: nearest}, b: {select: nearest, similarity: [jaccard, cosine]}, "
        "c: {select: nearest, idf: 1}, d: {algorithm: ease}",
        "k: 3\nmodel: {idf: [0, 0.5]}",
    )
    assert list(config.methods) == [
        *("a:idf=0", "a:idf=0.5", "b:similarity=jaccard"),
        *("b:idf=0:similarity=cosine", "b:idf=0.5:similarity=cosine", "c", "d"),
    ]
    assert config.methods["a:idf=0.5"].idf == 0.5


def test_lists_of_distributions_and_their_parameters(loaded):
    config = loaded("m: {select: [exponential, nearest], rate: [1/k, 2/k], pool: [null, 9]}")
    assert list(config.methods) == [
        *(f"m:select=exponential:rate={r}/k:pool={p}" for r in (1, 2) for p in ("null", 9)),
        *("m:select=nearest:pool=null", "m:select=nearest:pool=9"),
    ]
    method = config.methods["m:select=exponential:rate=2/k:pool=9"]
    assert (method.parameters, method.pool) == ((("rate", "2/k"),), 9)


@pytest.mark.parametrize(
    ("methods", "message"),
    [
        ("m: {algorithm: ease, l2: []}", "one or more values"),
        ("m: {algorithm: ease, l2: [5, 5]}", "each once"),
        ("m: {algorithm: ease, l2: [5, 5.0]}", "each once"),
        ("m: {algorithm: ease, l2: [5, 0]}", "methods.m.l2: '0' should be greater than 0"),
        ("m: {algorithm: ease, alpha: 1}", "unknown key"),
        ("m: {algorithm: easy}", "ease"),
        ("m: {algorithm: [ease, ials]}", "takes one value"),
        ("m: {select: nearest, similarity: jaccard, idf: [0, 1]}", "`idf` has no meaning"),
        ("m: {algorithm: ease, l2: [1, 2]}, 'm:l2=1': {select: popular}", "two methods are named"),
        ("m: {algorithm: ease, variant_of: n}", "variant_of: unknown key"),
    ],
)
def test_mistakes(loaded, methods, message):
    with pytest.raises(KpnError, match=message):
        loaded(methods)


def test_the_limit_counts_every_method_and_k(loaded):
    more = f"k: {list(range(1, 101))}"
    full = f"m: {{select: nearest, shrinkage: {list(range(100))}}}"
    assert len(loaded(full, more).settings) == 10_000
    with pytest.raises(KpnError, match=r"methods\.n: its 1 setting.* limit of 10,000"):
        loaded(f"{full}, n: {{select: nearest, k: 1}}", more)
    values = list(range(1, 1001))
    with pytest.raises(KpnError, match="2,000,000,000 setting"):
        loaded(f"m: {{select: nearest, shrinkage: {values}, pool: {values}, draw: {values}}}")


def test_k_is_needed_only_by_a_method_that_has_one(loaded):
    assert len(loaded("m: {algorithm: ease}, p: {select: popular}", "").settings) == 2
    with pytest.raises(KpnError, match="k: this key is required"):
        loaded("m: {algorithm: rp3beta}", "")


def test_a_name_can_give_any_values(loaded):
    config = loaded("E: {algorithm: ease, l2: [1, 2]}, 'a:b': {select: exponential, rate: 1/k}")
    method = setting_named(config, "E:popularity_discount=0.4:l2=300", 1).parameters
    assert (method.l2, method.popularity_discount) == (300, 0.4)
    assert setting_named(config, "a:b:rate=3/n", 1).parameters.parameters == (("rate", "3/n"),)
    assert setting_named(config, "a:b:select=nearest", 1).parameters.parameters == ()
    for name, message in {
        "E": "has 2 variants",
        "F:l2=1": "no method",
        "E:l2": "with its value",
        "E:l2=1:l2=2": "given once",
        "E:l2=1:k=2": "gives k, so leave out `k`",
        "E:l2=-1": "greater than 0",
        "E:l2=1:l3=1": "unknown key",
    }.items():
        with pytest.raises(KpnError, match=message):
            setting_named(config, name, 1)


def test_k_goes_into_a_methods_name_like_any_parameter(kpn, shop):
    command = ["recommend", "small.yaml", "-l", 3, "--method"]
    assert (
        kpn(*command, "Exp:k=7:rate=1/k").stdout == kpn(*command, "Exp:rate=1/k", "--k", 7).stdout
    )
    assert "leave out --k" in kpn(*command, "Exp:k=7", "--k", 7, fails=True).stderr


def test_a_fit_needs_only_a_method_and_data(kpn, shop):
    Path("fit.yaml").write_text(
        "datasets: [{name: shop, path: shop.csv}]\nmethods: {m: {select: nearest}}"
    )
    kpn("fit", "fit.yaml", "--method", "m:k=5", "--out", "model")
    assert "needs --k" in kpn("fit", "fit.yaml", "--method", "m", "--out", "x", fails=True).stderr
    assert "list_lengths: this key is required" in kpn("run", "fit.yaml", fails=True).stderr
