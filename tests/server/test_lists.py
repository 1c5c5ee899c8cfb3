"""The server's lists are those of the commands."""

import random
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import urlencode

import pytest
from running import records, serving, write_plugin

from kpn_cli import api, plugins
from kpn_cli.config.methods import BUILT_IN
from kpn_cli.server import answers
from kpn_cli.server.messages import Answer, Health, Question

MODELS = {
    "ease": ("basket", {"algorithm": "ease", "l2": 5, "svd": 0.3, "balance": 1, "half_life": "9d"}),
    "users": ("new", {"select": "exponential", "rate": "2/k", "k": 4, "balance": 0.5}),
    "items": ("next", {"select": "nearest", "orientation": "item", "k": 3, "decorrelate": 0.2}),
    "rp3beta": ("new", {"algorithm": "rp3beta", "k": 2}),
    "ials": ("basket", {"algorithm": "ials", "factors": 4}),
    "favorites": ("next", {"algorithm": "favorites", "half_life": "20d"}),
    "next_order": ("next", {"algorithm": "next_order", "balance": 1}),
    "popular": ("new", {"select": "popular"}),
    "random": ("new", {"select": "random"}),
}
STOCK = [f"i{item}" for item in range(0, 50, 3)]
QUESTIONS = [
    {"user": "u3"},
    {"user": "nobody"},
    {"basket": ["i4", "i11", "new"]},
    {"basket": ["new"]},
    {"user": "u5", "basket": ["i40", "i0"]},
    {"user": "nobody", "basket": ["i9"]},
    {"user": "u8", "exclude": ["i1", "i2", "gone"], "only": STOCK},
]


@pytest.fixture(scope="module")
def folder(tmp_path_factory, fit):
    made = tmp_path_factory.mktemp("models")
    for name, (task, method) in MODELS.items():
        fit(made / f"{name}.kpn", task, **method)
    return made


@pytest.fixture(scope="module")
def server(folder):
    with serving(*(folder / f"{name}.kpn" for name in MODELS)) as running:
        yield running


def as_options(question):
    for key, value in question.items():
        option = f"--{key.replace('_', '-')}"
        if key in ("exclude", "only"):
            Path(key).write_text("\n".join(value))
            yield from (option, key)
        elif key == "basket":
            yield from (word for item in value for word in (option, item))
        else:
            yield from (option,) if value is True else (option, value)


def assert_same(entries, printed):
    rows = records(printed)
    for entry, row in zip(entries, rows, strict=True):
        assert (entry["item"], entry["name"]) == (row["item"], row["name"])
        assert entry["score"] == (
            pytest.approx(float(row["score"]), 2e-9) if row["score"] else None
        )
        assert entry["source"] == ("model" if row["score"] else "popular")
        assert str(entry.get("bought_before", "")).lower() == row.get("bought_before", "").lower()
        assert "; ".join(one["item"] for one in entry.get("because", ())) == row.get("because", "")
        assert entry.get("neighbors", 0) == float(row.get("neighbors") or 0)


def varied(name, explains):
    """Each question, and then with each option that the model takes."""
    options = [{}, *[{"explain": True}] * explains]
    options += [{"bought_before": True}] * (MODELS[name][0] == "next")
    return [question | option for option in options for question in QUESTIONS]


def test_every_algorithm_is_served():
    used = {keys.get("algorithm", keys.get("select")) for _, keys in MODELS.values()}
    assert used | {"neighborhood", "lists"} >= set(BUILT_IN)


@pytest.mark.parametrize("name", MODELS)
def test_the_same_lists_as_the_commands(kpn, folder, server, name):
    usual = folder / f"{name}.kpn", "-l", 6, "--fallback", "popular"
    for question in varied(name, server.ask("/health", model=name)["explains"]):
        answer = server.ask(model=name, l=6, **question)
        assert_same(answer["items"], kpn("recommend", *usual, *as_options(question)).stdout)
        assert len(answer["items"]) == 6 or question.keys() & {"bought_before", "only"}
        given = [*question.get("basket", ()), *question.get("exclude", ())]
        assert answer["unknown"] == [item for item in given if item in ("new", "gone")]
        assert answer.get("unknown_user", False) == (question.get("user") == "nobody")
        assert Answer.model_validate(answer).model_dump(exclude_unset=True) == answer
    for item in ("i7", "new"):
        answer = server.ask("/similar", model=name, item=item, l=6)
        assert_same(answer["items"], kpn("similar", *usual, "--item", item).stdout)
        assert answer["unknown"] == ["new"] * (item == "new")
    limits = {"exclude": ["i0", "i3", "gone"], "only": STOCK}
    query = urlencode({"model": name, "item": "i7", "l": 6} | limits, doseq=True)
    answer = server.request(f"/similar?{query}").json
    assert_same(answer["items"], kpn("similar", *usual, "--item", "i7", *as_options(limits)).stdout)
    assert answer["unknown"] == ["gone"]


@pytest.mark.parametrize("name", MODELS)
def test_lists_that_are_made_together_are_those_made_alone(folder, name):
    model, kinds = api.load(folder / f"{name}.kpn"), {}
    others = [{"user": "u9"}, {"user": "u7", "basket": {"i3": 2}}, {"basket": {"i3": -1}}, {}]
    for question in varied(name, bool(model.explainer)) + others:
        asked = Question(**question)
        kinds.setdefault(answers.kind_of(asked), []).append(asked)
    assert max(map(len, kinds.values())) > 3
    for questions in kinds.values():
        alone = [answers.recommended(model, [one])[0] for one in questions]
        assert answers.recommended(model, questions) == alone


def test_callers_at_once_get_their_own_answers(server):
    rng = random.Random(0)
    questions = [
        {"model": rng.choice(["ease", "next_order"]), "l": rng.choice([2, 5])}
        | rng.choice([{"user": f"u{at}"}, {"basket": [f"i{at}"]}, {"exclude": ["I1"]}])
        for at in range(120)
    ]

    def answer(question):
        return server.request("/recommend", question).text

    with ThreadPoolExecutor(16) as pool:
        assert list(pool.map(answer, questions)) == list(map(answer, questions))


def test_an_empty_basket_gets_the_fallback_and_the_first_model_is_the_default(server):
    answer = server.ask(basket=[])
    assert [(one["source"], one["score"]) for one in answer["items"]] == [("popular", None)] * 10
    assert answer == server.ask() == server.ask(model="ease") != server.ask(model="rp3beta")


def test_a_model_that_cannot_explain_still_lists(server):
    assert server.ask(model="ials", user="u3", explain=True) == server.ask(model="ials", user="u3")


def test_items_are_found_by_their_words_or_id(server, awkward_name):
    def found(query, l=3):
        return [one["item"] for one in server.ask("/items", q=query, l=l)["items"]]

    assert server.ask("/items", q="ünï IMG")["items"] == [{"item": "i7", "name": awkward_name}]
    assert found("i4")[0] == "i4" and found("teapot") == []
    assert set(found("4 thing", 99)) == {f"i{n}" for n in range(50) if "4" in str(n)}


def test_health_and_the_schema(server):
    health = Health.model_validate(server.ask("/health"))
    assert (health.status, health.method, health.task) == ("ok", "ease", "basket")
    assert health.latest == "2024-03-24T00:00:00Z"
    assert [one.model for one in health.models] == list(MODELS)
    paths = server.ask("/openapi.json")["paths"]
    assert set(paths) == {"/recommend", "/similar", "/items", "/health"}
    schema = paths["/recommend"]["post"]["requestBody"]["content"]["application/json"]["schema"]
    assert set(schema["properties"]) == set(Question.model_fields) and "$ref" not in str(schema)


def test_a_plugins_model(kpn, fit):
    plugins.load_file(write_plugin("together.py"))
    model = fit(Path("own.kpn"), algorithm="together")
    expected = api.load(model).recommend_for(["i4"])
    with serving(model, "--plugin", "together.py") as server:
        assert [
            (one["item"], one["score"]) for one in server.ask(basket=["i4"])["items"]
        ] == expected
