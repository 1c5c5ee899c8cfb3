"""How a dataset is divided into a training, a validation and a test part."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, SerializationInfo, model_serializer, model_validator

from kpn_cli.config.base import Section
from kpn_cli.config.methods import Duration

Fraction = Annotated[float, Field(gt=0, lt=1)]

_OF_BACKTESTS = {"horizon", "windows"}
UNUSED_SPLIT_KEYS = {
    "holdout": {"folds", *_OF_BACKTESTS},
    "temporal": {"folds"},
    "kfold": {"by", "test_fraction", *_OF_BACKTESTS},
    "last": {"by", "folds", "test_fraction", "validation_fraction", *_OF_BACKTESTS},
    "auto": {"by", "folds", *_OF_BACKTESTS},
}


class SplitSpec(Section):
    kind: Literal["holdout", "temporal", "kfold", "last", "auto"] = "holdout"
    test_fraction: Fraction = 0.2
    by: Literal["user", "global"] = "global"
    folds: Annotated[int, Field(ge=2, le=100)] = 5
    validation_fraction: Fraction | None = None
    horizon: Duration | None = None
    windows: Annotated[int, Field(ge=1, le=100)] = 1

    @property
    def needs_fractions(self) -> bool:
        """`last` holds out an order, and `horizon` a stretch of time."""
        return self.kind != "last" and not self.horizon

    @property
    def validates(self) -> bool:
        """Whether the spec says how to cut a validation part."""
        return not self.needs_fractions or self.validation_fraction is not None

    @property
    def unused_keys(self) -> set[str]:
        others = {"test_fraction", "validation_fraction"} if self.horizon else _OF_BACKTESTS
        return UNUSED_SPLIT_KEYS[self.kind] | others

    @property
    def cuts_by_time(self) -> bool:
        return self.kind in ("temporal", "last")

    @model_validator(mode="before")
    @classmethod
    def _usual_grouping(cls, keys: Any) -> Any:
        if isinstance(keys, dict) and keys.get("horizon"):
            return {"kind": "temporal", "by": "global"} | keys
        is_temporal = isinstance(keys, dict) and keys.get("kind") == "temporal"
        return {"by": "user"} | keys if is_temporal else keys

    @model_validator(mode="after")
    def _keys_fit_the_kind(self) -> Self:
        if self.horizon and (self.kind, self.by) != ("temporal", "global"):
            raise ValueError("`horizon` cuts at one moment: use `kind: temporal` and `by: global`")
        for key in sorted(UNUSED_SPLIT_KEYS[self.kind] & self.model_fields_set):
            raise ValueError(f"`{key}` has no meaning with `kind: {self.kind}`: remove it")
        if "windows" in self.model_fields_set and not self.horizon:
            raise ValueError("`windows` needs their length, as in `horizon: 7d`")
        for key in sorted(self.unused_keys & self.model_fields_set - _OF_BACKTESTS):
            raise ValueError(f"`horizon` sets the length of each part: remove `{key}`")
        return self

    # Not `when_used="json"`, with which pydantic before 2.14 ignores `include` in other modes.
    @model_serializer(mode="wrap")
    def _only_used_keys(self, usual: Any, info: SerializationInfo) -> dict[str, Any]:
        unused = self.unused_keys if info.mode_is_json() else ()
        return {key: value for key, value in usual(self).items() if key not in unused}
