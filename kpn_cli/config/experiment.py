"""A whole experiment, and the rules that span its parts."""

from collections import Counter
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import Field, ValidationInfo, field_validator, model_serializer, model_validator

from kpn_cli.config.base import Ascending, Count, Name, Section, Several
from kpn_cli.config.datasets import DatasetSpec
from kpn_cli.config.methods import Method, Model
from kpn_cli.errors import quoted, suggestion

Fraction = Annotated[float, Field(gt=0, lt=1)]
Length = Annotated[int, Field(ge=1, le=10_000)]
Seed = Annotated[int, Field(ge=0, lt=2**53)]


UNUSED_SPLIT_KEYS = {"holdout": {"folds"}, "temporal": {"folds"}, "kfold": {"by", "test_fraction"}}


class SplitSpec(Section):
    kind: Literal["holdout", "temporal", "kfold"] = "holdout"
    test_fraction: Fraction = 0.2
    by: Literal["user", "global"] = "global"
    folds: Annotated[int, Field(ge=2, le=100)] = 5
    validation_fraction: Fraction | None = None

    @model_validator(mode="before")
    @classmethod
    def _usual_grouping(cls, keys: Any) -> Any:
        is_temporal = isinstance(keys, dict) and keys.get("kind") == "temporal"
        return {"by": "user"} | keys if is_temporal else keys

    @model_validator(mode="after")
    def _keys_fit_the_kind(self) -> Self:
        for key in sorted(UNUSED_SPLIT_KEYS[self.kind] & self.model_fields_set):
            raise ValueError(f"`{key}` has no meaning with `kind: {self.kind}`: remove it")
        return self

    @model_serializer(mode="wrap", when_used="json")
    def _only_used_keys(self, usual: Any) -> dict[str, Any]:
        return {
            key: value
            for key, value in usual(self).items()
            if key not in UNUSED_SPLIT_KEYS[self.kind]
        }


class Tuning(Section):
    metric: str = "ndcg"
    l: Length = 10


class Setting(NamedTuple):
    """One set of top lists, which serves every list length."""

    method: str
    k: int


class Config(Section):
    """`methods` are complete: each already holds the values that it takes from `model`."""

    name: Name = "experiment"
    datasets: Several[DatasetSpec]
    split: SplitSpec = SplitSpec()
    seeds: Ascending[Seed] = (0,)
    k: Ascending[Count]
    list_lengths: Ascending[Length]
    evaluate_users: Literal["all", "more_than_k_candidates"] = "all"
    relevant: Literal["positive", "all", "above_mean"] | float = "positive"
    metrics: Several[str] | None = None
    tune: Tuning | None = None
    error_decomposition: bool = False
    model: Model = Model()
    methods: Annotated[dict[Name, Method], Field(min_length=1)]
    baseline: str = Field("", validate_default=True)

    @field_validator("datasets")
    @classmethod
    def _distinct_names(cls, datasets: tuple[DatasetSpec, ...]) -> tuple[DatasetSpec, ...]:
        # Names become folders, and some file systems ignore case.
        name, times = Counter(dataset.name.lower() for dataset in datasets).most_common(1)[0]
        if times > 1:
            raise ValueError(f"{times} datasets are named {quoted(name)}: rename one")
        return datasets

    @field_validator("methods")
    @classmethod
    def _apply_model(cls, methods: dict[str, Method], info: ValidationInfo) -> dict[str, Method]:
        complete = {}
        for name, method in methods.items():
            try:
                complete[name] = method.under(info.data.get("model", Model()))
            except ValueError as error:
                raise ValueError(f"{name}: {error}") from None
        return complete

    @field_validator("baseline")
    @classmethod
    def _known_baseline(cls, baseline: str, info: ValidationInfo) -> str:
        methods = info.data.get("methods")
        if methods and baseline and baseline not in methods:
            raise ValueError(f"{quoted(baseline)} is no method. {suggestion(baseline, methods)}")
        return baseline or next(iter(methods or [""]))

    @model_validator(mode="after")
    def _makes_sense(self) -> Self:
        baseline, methods = self.methods[self.baseline], self.methods.values()
        some_users = self.evaluate_users == "more_than_k_candidates"
        given_splits = [dataset.train is not None for dataset in self.datasets]
        folds = self.split.kind == "kfold"
        conflicts = {
            "`evaluate_users: more_than_k_candidates` needs a user-based neighbourhood method "
            f"as the baseline, not {quoted(self.baseline)}": some_users
            and (not baseline.has_neighbors or baseline.orientation == "item"),
            "`lists` fit one split only: give one dataset, with `train` and `test`": any(
                method.lists for method in methods
            )
            and given_splits != [True],
            f"`kind: kfold` takes one seed, not {list(self.seeds)}: its folds appear as the "
            "seeds that follow": folds and len(self.seeds) > 1,
            "`kind: kfold` cannot split a dataset that is given as `train` and `test`": folds
            and any(given_splits),
            "`tune` and `split.validation_fraction` go together: give both": (self.tune is None)
            != (self.split.validation_fraction is None),
            "`tune` compares values of k on the same users, so it needs `evaluate_users: all`": (
                self.tune is not None and some_users
            ),
            "`error_decomposition` needs a method with the combiner mean_centered or "
            "weighted_mean": self.error_decomposition and not any(m.averages for m in methods),
        }
        for message, applies in conflicts.items():
            if applies:
                raise ValueError(message)
        return self

    @property
    def split_seeds(self) -> tuple[int, ...]:
        """The seeds that name the splits: k folds of seed s appear as s, s + 1, ..."""
        if self.split.kind == "kfold":
            return tuple(range(self.seeds[0], self.seeds[0] + self.split.folds))
        return self.seeds

    @property
    def settings(self) -> list[Setting]:
        methods = self.methods.items()
        return [Setting(name, k) for name, method in methods for k in method.k or self.k]

    def as_json(self) -> dict[str, Any]:
        """Every key with its value, in a form that validates to an equal config."""
        return self.model_dump(mode="json", by_alias=True)
