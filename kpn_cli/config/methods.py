"""A method: how neighbours are weighed, chosen and combined."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_serializer, model_validator

from kpn_cli.config.base import Ascending, ConfigPath, Count, Section
from kpn_cli.config.distributions import DISTRIBUTIONS
from kpn_cli.config.formula import parse_formula
from kpn_cli.errors import quoted, suggestion

_TAKEN_IN_ORDER = ("nearest", "furthest")
_WITHOUT_NEIGHBORS = ("popular", "random")
SELECTIONS = (*_TAKEN_IN_ORDER, "empirical", "uniform", *DISTRIBUTIONS, *_WITHOUT_NEIGHBORS)


class Model(Section):
    """The keys that all methods share, and that each may override."""

    similarity: Literal["pearson", "cosine", "centered_cosine", "jaccard"] = "cosine"
    weights: Literal["shifted", "positive"] = "positive"
    significance: Count = 1
    min_overlap: Count = 1
    neighborhood: Literal["fixed", "per_prediction"] = "fixed"
    combiner: Literal["mean_centered", "weighted_mean", "weighted_sum", "vote"] = "weighted_sum"
    orientation: Literal["user", "item"] = "user"
    draw: Count | None = None
    pool: Count | None = None
    rank_from: Literal["nearest", "furthest"] = Field(default="nearest", alias="from")
    discretize: Literal["density", "cdf"] = "density"
    popularity_discount: Annotated[float, Field(ge=0, le=5)] = 0.0


def unused_keys(select: str | None) -> list[str]:
    """The keys, as typed, that mean nothing to a method with this `select`."""
    if select is None or select in _WITHOUT_NEIGHBORS:
        return [*_MODEL_KEYS, "recommend", "parameters"]
    if select in _TAKEN_IN_ORDER:
        return ["from", "discretize", "parameters"]
    return [] if select in DISTRIBUTIONS else ["discretize", "parameters"]


_MODEL_KEYS = {field.alias or name: name for name, field in Model.model_fields.items()}


class Method(Model):
    select: str | None = None
    parameters: tuple[tuple[str, str], ...] = ()
    recommend: Literal["most_liked", "least_liked"] = "most_liked"
    k: Ascending[Count] | None = None
    lists: ConfigPath | None = None

    @model_validator(mode="before")
    @classmethod
    def _gather_parameters(cls, keys: Any) -> Any:
        """A distribution's parameters are typed beside the method's other keys."""
        if not isinstance(keys, dict) or keys.get("select") not in tuple(DISTRIBUTIONS):
            return keys
        names = DISTRIBUTIONS[keys["select"]].parameters
        given = [(name, str(keys[name]).strip()) for name in names if name in keys]
        if given and "parameters" in keys:
            raise ValueError(f"`{given[0][0]}` and `parameters` say the same: keep one")
        return {"parameters": given} | {key: keys[key] for key in keys if key not in names}

    @field_validator("select")
    @classmethod
    def _known_selection(cls, select: str | None) -> str | None:
        if select is not None and select not in SELECTIONS:
            raise ValueError(f"{quoted(select)} is unknown. {suggestion(select, SELECTIONS)}")
        return select

    @model_validator(mode="after")
    def _makes_sense(self) -> Self:
        if (self.select is None) == (self.lists is None):
            raise ValueError("give either `select`, such as `select: nearest`, or `lists`")
        for key in unused_keys(self.select):
            if _MODEL_KEYS.get(key, key) in self.model_fields_set:
                what = f"select: {self.select}" if self.select else "lists"
                raise ValueError(f"`{key}` has no meaning with `{what}`: remove it")
        if self.by_rank:
            self._check_parameters()
        return self

    def _check_parameters(self) -> None:
        distribution, given = DISTRIBUTIONS[str(self.select)], dict(self.parameters)
        for name in sorted(given.keys() - distribution.parameters):
            raise ValueError(f"`select: {self.select}` has no parameter {quoted(name)}")
        for name in distribution.parameters:
            if name not in given:
                raise ValueError(f"`select: {self.select}` needs `{name}`")
            try:
                factor = parse_formula(given[name]).factor
            except ValueError as error:
                raise ValueError(f"{name}: {error}") from None
            if factor <= 0 and name not in distribution.may_be_negative_or_zero:
                raise ValueError(f"{name}: {quoted(given[name])} must be above 0")

    @model_serializer(mode="wrap", when_used="json")
    def _only_used_keys(self, usual: Any) -> dict[str, Any]:
        unused = unused_keys(self.select)
        return {key: value for key, value in usual(self).items() if key not in unused}

    def under(self, model: Model) -> Self:
        """This method, with the model's value for each key that it uses and does not set."""
        used = {name for key, name in _MODEL_KEYS.items() if key not in unused_keys(self.select)}
        inherited = used - self.model_fields_set
        method = self.model_copy(update={key: getattr(model, key) for key in inherited})
        if method.neighborhood == "per_prediction" and method.orientation == "item":
            raise ValueError("`orientation: item` needs `neighborhood: fixed`")
        if method.neighborhood == "per_prediction" and method.draw:
            raise ValueError("`draw` chooses once per user, so it needs `neighborhood: fixed`")
        if method.popularity_discount and method.averages:
            raise ValueError(
                "`popularity_discount` needs the combiner weighted_sum or vote, "
                f"not {method.combiner}"
            )
        return method

    @property
    def has_neighbors(self) -> bool:
        return self.select is not None and self.select not in _WITHOUT_NEIGHBORS

    @property
    def uses_k(self) -> bool:
        return self.has_neighbors

    @property
    def role(self) -> str:
        """Its part in a comparison: k-NN, k-PN, popular, random or other."""
        roles = {"nearest": "k-NN", "popular": "popular", "random": "random"}
        return "k-PN" if self.is_kpn else roles.get(self.select or "", "other")

    def beside_sampling(self, other: Self) -> list[str]:
        """The keys, other than those that choose neighbours, in which two methods differ."""
        keys = ("similarity", "weights", "significance", "min_overlap", "scope", "combiner")
        more = ("orientation", "popularity_discount", "recommend")
        return [key for key in (*keys, *more) if getattr(self, key) != getattr(other, key)]

    @property
    def scope_label(self) -> str:
        return f"draw {self.draw}" if self.draw else self.scope.replace("_", " ")

    @property
    def by_rank(self) -> bool:
        """Whether it samples from a distribution over the candidates' ranks."""
        return self.select in DISTRIBUTIONS

    @property
    def samples(self) -> bool:
        return self.has_neighbors and self.select not in _TAKEN_IN_ORDER

    @property
    def is_kpn(self) -> bool:
        """Whether it is k-PN proper: uniform sampling is the paper's control."""
        return self.samples and self.select != "uniform"

    @property
    def furthest(self) -> bool:
        return "furthest" in (self.select, self.rank_from)

    @property
    def sign(self) -> float:
        """Lists hold the largest sign x score."""
        return 1.0 if self.recommend == "most_liked" else -1.0

    @property
    def averages(self) -> bool:
        """Whether its score is a predicted rating."""
        return self.has_neighbors and self.combiner in ("mean_centered", "weighted_mean")

    @property
    def scope(self) -> str:
        """`fixed`, `per_prediction` or `draw`; empty for a method without neighbours."""
        if not self.has_neighbors:
            return ""
        return "draw" if self.draw else self.neighborhood

    def depends_on(self, variable: str) -> bool:
        """Whether its sampling weights depend on `n` or `k`."""
        return any(parse_formula(text).variable == variable for _, text in self.parameters)
