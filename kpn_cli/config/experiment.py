"""A whole experiment, and the rules that span its parts."""

from collections import Counter
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    Field,
    SerializeAsAny,
    TypeAdapter,
    ValidationInfo,
    field_validator,
    model_validator,
)

from kpn_cli.config.base import Ascending, Count, Name, Section, Several, Task
from kpn_cli.config.datasets import DatasetSpec
from kpn_cli.config.grid import expand, family_of, method_named, values_in, values_of, variant_name
from kpn_cli.config.methods import Method, Setting, model_class
from kpn_cli.config.splits import SplitSpec
from kpn_cli.errors import quoted, suggestion

Length = Annotated[int, Field(ge=1, le=10_000)]
Seed = Annotated[int, Field(ge=0, lt=2**53)]


class Tuning(Section):
    metric: str = "ndcg"
    l: Length = 10


class Choice(Section):
    loss: Annotated[float, Field(ge=0, lt=1)] = 0.02
    l: Length = 10


_DECLARED = TypeAdapter(dict[Name, dict[str, Any]], config={"coerce_numbers_to_str": True})


def shared_keys() -> type[Section]:
    return model_class("neighborhood").Shared


def _defaults(choose: Choice | None) -> dict[str, Any]:
    """Lists are balanced to the length at which they are chosen."""
    return {"balance_top": min(choose.l, 1000)} if choose else {}


class Config(Section):
    """`methods` has each combination of a method's values, complete with those of `model`."""

    name: Name = "experiment"
    datasets: Several[DatasetSpec]
    task: Task = "new"
    split: SplitSpec = SplitSpec()
    seeds: Ascending[Seed] = (0,)
    k: Ascending[Count] = ()
    list_lengths: Ascending[Length] = ()
    evaluate_users: Literal["all", "more_than_k_candidates"] = "all"
    relevant: Literal["positive", "all", "above_mean"] | float = "positive"
    metrics: Several[str] | None = None
    tune: Tuning | None = None
    choose: Choice | None = None
    search: bool = False
    memory_limit: Annotated[float, Field(gt=0)] | None = None
    error_decomposition: bool = False
    model: dict[str, Any] = Field(default_factory=dict)
    methods: Annotated[dict[Name, SerializeAsAny[Method]], Field(min_length=1)]
    baseline: str = Field("", validate_default=True)

    @classmethod
    def of(cls, keys: dict[str, Any], folder: Path = Path(), stored: bool = False) -> Self:
        """A `stored` config may have keys without effect, and name plug-ins that are not loaded."""
        context = {"folder": folder, "stored": stored, "model": keys.get("model") or {}}
        return cls.model_validate(keys, context=context)

    @field_validator("datasets")
    @classmethod
    def _distinct_names(cls, datasets: tuple[DatasetSpec, ...]) -> tuple[DatasetSpec, ...]:
        # Names become folders, and some file systems ignore case.
        name, times = Counter(dataset.name.lower() for dataset in datasets).most_common(1)[0]
        if times > 1:
            raise ValueError(f"{times} datasets are named {quoted(name)}: rename one")
        return datasets

    @field_validator("model")
    @classmethod
    def _known_shared_keys(cls, model: dict[str, Any]) -> dict[str, Any]:
        shared = shared_keys() if model else Section
        checked = {}
        for key, value in model.items():
            parts = [shared.model_validate({key: one}) for one in values_of(key, value)]
            values = [part.model_dump(by_alias=True)[key] for part in parts]
            checked[key] = values[0] if len(values) == 1 else values
        return checked

    @field_validator("methods", mode="before")
    @classmethod
    def _expand(cls, methods: Any, info: ValidationInfo) -> dict[str, Method]:
        context = info.context or {"stored": True}
        shared = context["model"] if "model" in info.data and not context["stored"] else {}
        if not context["stored"]:
            defaults = _defaults(info.data.get("choose"))
            shared = shared | {key: defaults[key] for key in defaults if key not in shared}
        declared = _DECLARED.validate_python(methods)
        return expand(declared, shared, len(info.data.get("k", ())), context)

    @field_validator("baseline")
    @classmethod
    def _known_baseline(cls, baseline: str, info: ValidationInfo) -> str:
        """A method with several variants stands for its first."""
        methods = info.data.get("methods", {})
        for name, method in methods.items():
            if baseline in ("", name, method.variant_of):
                return name
        if methods:
            raise ValueError(f"{quoted(baseline)} is no method. {suggestion(baseline, methods)}")
        return baseline

    @model_validator(mode="after")
    def _makes_sense(self) -> Self:
        baseline, methods = self.methods[self.baseline], self.methods.values()
        some_users = self.evaluate_users == "more_than_k_candidates"
        given_splits = [dataset.is_split for dataset in self.datasets]
        folds = self.split.kind == "kfold"
        is_varied = self.task == "basket" or self.split.windows > 1
        conflicts: dict[str, Any] = {
            "`evaluate_users: more_than_k_candidates` needs a user-based neighbourhood method "
            f"as the baseline, not {quoted(self.baseline)}": some_users
            and not baseline.counts_candidates,
            "`lists` fit one split only: give one dataset, with `train` and `test`, or a file "
            "for each seed, as in 'als-{seed}.csv'": any(
                len(given_splits) > 1 or not (given_splits[0] or "{seed}" in str(file))
                for file in self.files_of_lists.values()
            ),
            f"`kind: kfold` takes one seed, not {list(self.seeds)}: its folds appear as the "
            "seeds that follow": folds and len(self.seeds) > 1,
            "`kind: kfold` cannot split a dataset that is given as `train` and `test`": folds
            and any(given_splits),
            "`split.horizon` cannot cut a dataset that is given as `train` and `test`": (
                self.split.horizon and any(given_splits)
            ),
            "another tool's `lists` are for the training users at one moment, so they go with "
            "neither `task: basket` nor `split.windows`": self.files_of_lists and is_varied,
            "`error_decomposition` and `more_than_k_candidates` go with neither `task: basket` nor "
            "`split.windows`": (self.error_decomposition or some_users) and is_varied,
            "`tune` and `choose` both pick settings: keep one": self.tune and self.choose,
            "`split.validation_fraction` and `tune` or `choose` go together: give both": (
                self.split.needs_fractions and self.picks != self.split.validates
            ),
            "`tune` and `choose` compare settings on the same users, so each needs "
            "`evaluate_users: all`": self.picks and some_users,
            "`search` picks on a validation part, so it needs `tune` or `choose`": (
                self.search and not self.picks
            ),
            "`memory_limit` leaves settings out of a search, so it needs `tune` or `choose`": (
                self.memory_limit and not self.picks
            ),
            "`error_decomposition` needs a method with the combiner mean_centered, "
            "z_score or weighted_mean": self.error_decomposition
            and not any(m.averages for m in methods),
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
    def picks(self) -> bool:
        """Whether settings are picked on a validation part."""
        return bool(self.tune or self.choose)

    @property
    def settings(self) -> list[Setting]:
        """Each once. A method that ignores k has the k 0."""
        return [
            Setting(name, k, method)
            for name, method in self.methods.items()
            for k in ((method.k or self.k) if method.uses_k else (0,))
        ]

    def shown_at(self, setting: Setting) -> tuple[int, ...]:
        """Its k in a plain grid's results. Lists that ignore k stand beside the others at each."""
        beside = setting.parameters.k or self.k or self.methods[self.baseline].k or (0,)
        return (setting.k,) if setting.k else beside

    @property
    def defaults(self) -> dict[str, Any]:
        return _defaults(self.choose)

    def settings_of(self, family: str) -> list[Setting]:
        return [one for one in self.settings if one.family == family]

    def method(self, name: str) -> Method:
        """One of `methods`, or one that a search named. Raises ValueError if its keys conflict."""
        if name in self.methods:
            return self.methods[name]
        variant, values, keys = method_named(name, self.methods)
        if stored := values.get("parameters"):
            # A name has a distribution's parameters beside the other keys.
            values["parameters"] = [(key, keys.pop(key, text)) for key, text in stored]
        return type(variant).model_validate(values | keys, context={"stored": True})

    def setting(self, name: str, k: int) -> Setting:
        return Setting(name, k, self.method(name))

    def changed(self, setting: Setting, key: str, value: Any) -> Setting:
        if key == "k":
            return setting._replace(k=value)
        text = value if isinstance(value, str) else f"{value:.12g}"
        values = {**values_in(setting.method, setting.family), key: text}
        unused = setting.parameters.unused_keys(dict(setting.parameters) | values)
        kept = {key: values[key] for key in values if key not in unused}
        return self.setting(variant_name(setting.family, kept), setting.k)

    def family(self, name: str) -> str:
        """The name under which a variant was declared."""
        if name in self.methods:
            return self.methods[name].variant_of or name
        return family_of(name, self.methods)

    @property
    def families(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for name in self.methods:
            found.setdefault(self.family(name), []).append(name)
        return found

    @property
    def files_of_lists(self) -> dict[str, Path]:
        return {
            name: vars(m)["lists"] for name, m in self.methods.items() if m.algorithm == "lists"
        }

    def as_json(self) -> dict[str, Any]:
        """Every key with its value, in a form that validates to an equal config."""
        keys = self.model_dump(mode="json", by_alias=True)
        return {key: value for key, value in keys.items() if value != []}
