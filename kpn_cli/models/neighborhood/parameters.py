"""A neighbourhood method's keys: how neighbours are weighed, chosen and combined."""

from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import Field, ValidationInfo, model_validator

from kpn_cli.config.base import Count, Section
from kpn_cli.config.distributions import DISTRIBUTIONS
from kpn_cli.config.formula import parse_formula
from kpn_cli.config.methods import (
    SVD_IDF,
    Balance,
    BalanceTop,
    Discount,
    Duration,
    Method,
    Rank,
    Share,
)
from kpn_cli.errors import quoted, suggestion

_TAKEN_IN_ORDER = ("nearest", "furthest")
_NOT_BY_RANK = (*_TAKEN_IN_ORDER, "empirical", "uniform")
_UNUSED_BY_SIMILARITY = {
    "pearson": {"factors", "idf", "shrinkage"},
    "jaccard": {"factors", "idf", "shrinkage"},
    "factors": {"idf", "shrinkage", "significance", "min_overlap"},
}


class Shared(Section):
    """The keys that a config's `model` can give to all its methods."""

    similarity: Literal["pearson", "cosine", "centered_cosine", "jaccard", "factors"] = Field(
        default="cosine", description="how the likeness of two users or items is measured"
    )
    factors: Annotated[int, Field(ge=1, le=1024)] = Field(
        default=64, description="the length of the vectors that are compared"
    )
    idf: Annotated[float, Field(ge=0, le=2)] = Field(
        default=0.0, description="how much less popular items weigh in a similarity"
    )
    shrinkage: Annotated[float, Field(ge=0)] = Field(
        default=0.0, description="damps similarities that rest on few ratings"
    )
    weights: Literal["shifted", "positive"] = Field(
        default="positive", description="how a similarity becomes a neighbour's weight"
    )
    significance: Count = Field(
        default=1, description="fewer shared ratings than this lower a weight"
    )
    min_overlap: Count = Field(
        default=1, description="the fewest ratings that a neighbour must share"
    )
    neighborhood: Literal["fixed", "per_prediction"] = Field(
        default="fixed", description="whether neighbours are chosen once, or for each prediction"
    )
    combiner: Literal["mean_centered", "z_score", "weighted_mean", "weighted_sum", "vote"] = Field(
        default="weighted_sum", description="how the neighbours' ratings become a score"
    )
    orientation: Literal["user", "item"] = Field(
        default="user", description="whether neighbours are users or items"
    )
    draw: Count | None = Field(
        default=None, description="so many are chosen once, and an item's first k raters count"
    )
    pool: Count | None = Field(
        default=None, description="only so many of the nearest can be chosen"
    )
    rank_from: Literal["nearest", "furthest"] = Field(
        default="nearest", alias="from", description="the end at which the candidates' ranks start"
    )
    discretize: Literal["density", "cdf"] = Field(
        default="density", description="how a distribution weighs a rank"
    )
    decorrelate: Annotated[float, Field(ge=0, lt=1)] = Field(
        default=0.0, description="neighbours who resemble each other share their vote"
    )
    rescale: bool = Field(
        default=False, description="corrects a weight for the size of the neighbour's profile"
    )
    popularity_discount: Discount = 0.0
    half_life: Duration | None = None
    balance: Balance = 0.0
    balance_top: BalanceTop = 10
    svd: Share = 0.0
    svd_factors: Rank | None = None
    svd_idf: Share = SVD_IDF


class Parameters(Shared, Method):
    ranges: ClassVar = {
        **Method.ranges,
        "idf": (0, 0.25, 0.5, 0.75, 1),
        "shrinkage": (0, 3, 10, 30, 100, 300, 1000),
        "decorrelate": (0, 0.1, 0.25, 0.4, 0.6, 0.8),
    }

    select: str = Field(
        description="takes the nearest or furthest, or samples by this distribution"
    )
    parameters: tuple[tuple[str, str], ...] = Field(
        default=(), description="those of the distribution; n is the number of candidates"
    )
    recommend: Literal["most_liked", "least_liked"] = Field(
        default="most_liked", description="whether lists hold the highest or the lowest scores"
    )

    @classmethod
    def inherited_keys(cls) -> set[str]:
        return {field.alias or name for name, field in Shared.model_fields.items()}

    @classmethod
    def unused_keys(cls, keys: Mapping[str, Any]) -> set[str]:
        select, unused = str(keys.get("select")), super().unused_keys(keys)
        unused |= _UNUSED_BY_SIMILARITY.get(str(keys.get("similarity", "cosine")), {"factors"})
        of_any = {name for one in DISTRIBUTIONS.values() for name in one.parameters}
        if select in DISTRIBUTIONS:
            unused |= of_any - set(DISTRIBUTIONS[select].parameters)
        elif select in _NOT_BY_RANK:
            unused |= of_any | {"discretize", "parameters"}
        return unused | ({"from"} if select in _TAKEN_IN_ORDER else set())

    @model_validator(mode="before")
    @classmethod
    def _gather_parameters(cls, keys: Any, info: ValidationInfo) -> Any:
        """A distribution's parameters are typed beside the method's other keys."""
        if not isinstance(keys, dict):
            return keys
        select = keys.get("select", "nearest")
        if select in _NOT_BY_RANK or (info.context or {}).get("stored"):
            return keys
        if select not in tuple(DISTRIBUTIONS):
            advice = suggestion(select, [*_NOT_BY_RANK, *DISTRIBUTIONS, "popular", "random"])
            raise ValueError(f"select: {quoted(select)} is unknown. {advice}")
        distribution = DISTRIBUTIONS[select]
        given = {name: str(keys[name]).strip() for name in distribution.parameters if name in keys}
        if given and "parameters" in keys:
            raise ValueError(f"`{next(iter(given))}` and `parameters` say the same: keep one")
        others = {key: keys[key] for key in keys if key not in given}
        return {"parameters": list(given.items())} | others

    @model_validator(mode="after")
    def _makes_sense(self, info: ValidationInfo) -> Self:
        if (self.decorrelate or self.rescale) and self.similarity in ("pearson", "jaccard"):
            raise ValueError(f"`decorrelate` and `rescale` need a cosine, not {self.similarity}")
        if self.decorrelate and (self.scope != "fixed" or self.combiner != "weighted_sum"):
            raise ValueError(
                "`decorrelate` needs the combiner weighted_sum, "
                "and `neighborhood: fixed` without `draw`"
            )
        if self.half_life and self.averages:
            raise ValueError(
                f"`half_life` needs the combiner weighted_sum or vote, not {self.combiner}"
            )
        for key in ("balance", "svd"):
            if getattr(self, key) and (self.averages or self.sign < 0):
                raise ValueError(
                    f"`{key}` weighs scores above 0, so it needs the combiner weighted_sum or "
                    "vote, and the most liked items"
                )
        if self.similarity == "factors":
            from kpn_cli.models.ials import require_implicit

            require_implicit("similarity: factors", info)
        if self.neighborhood == "per_prediction" and self.orientation == "item":
            raise ValueError("`orientation: item` needs `neighborhood: fixed`")
        if self.neighborhood == "per_prediction" and self.draw:
            raise ValueError("`draw` chooses once per user, so it needs `neighborhood: fixed`")
        if self.popularity_discount and self.averages:
            raise ValueError(
                f"`popularity_discount` needs the combiner weighted_sum or vote, "
                f"not {self.combiner}"
            )
        if self.select in DISTRIBUTIONS:
            self._check_parameters()
        return self

    def _check_parameters(self) -> None:
        distribution, given = DISTRIBUTIONS[self.select], dict(self.parameters)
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

    @property
    def scoring(self) -> Self:
        # Only a vote's sums differ between the two directions.
        direction = self.recommend if self.combiner == "vote" else "most_liked"
        return super().scoring.model_copy(update={"recommend": direction})

    @property
    def trend(self) -> str | None:
        """Neighbouring users' ratings decay one by one."""
        return self.half_life if self.orientation == "item" else None

    @property
    def main_keys(self) -> tuple[str, ...]:
        """Decorrelating costs k^3 for every item, however few users a search samples."""
        return () if self.decorrelate and self.orientation == "item" else super().main_keys

    @property
    def uses_k(self) -> bool:
        return True

    @property
    def by_rank(self) -> bool:
        """Whether it samples from a distribution over the candidates' ranks."""
        return self.select not in _NOT_BY_RANK

    @property
    def samples(self) -> bool:
        return self.select not in _TAKEN_IN_ORDER

    @property
    def furthest(self) -> bool:
        return "furthest" in (self.select, self.rank_from)

    @property
    def sign(self) -> float:
        return 1.0 if self.recommend == "most_liked" else -1.0

    @property
    def averages(self) -> bool:
        return self.combiner in ("mean_centered", "z_score", "weighted_mean")

    @property
    def counts_candidates(self) -> bool:
        return self.orientation == "user"

    @property
    def scope(self) -> str:
        return "draw" if self.draw else self.neighborhood

    def depends_on(self, variable: str) -> bool:
        """Whether its sampling weights depend on `n` or `k`."""
        return any(parse_formula(text).variable == variable for _, text in self.parameters)
