"""How a dataset is divided into a training, a validation and a test part."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, SerializationInfo, model_serializer, model_validator

from kpn_cli.config.base import Section

Fraction = Annotated[float, Field(gt=0, lt=1)]

UNUSED_SPLIT_KEYS = {
    "holdout": {"folds"},
    "temporal": {"folds"},
    "kfold": {"by", "test_fraction"},
    "last": {"by", "folds", "test_fraction", "validation_fraction"},
    "auto": {"by", "folds"},
}


class SplitSpec(Section):
    kind: Literal["holdout", "temporal", "kfold", "last", "auto"] = "holdout"
    test_fraction: Fraction = 0.2
    by: Literal["user", "global"] = "global"
    folds: Annotated[int, Field(ge=2, le=100)] = 5
    validation_fraction: Fraction | None = None

    @property
    def validates(self) -> bool:
        """Whether the spec says how to cut a validation part. `last` does without a fraction."""
        return self.kind == "last" or self.validation_fraction is not None

    @property
    def cuts_by_time(self) -> bool:
        return self.kind in ("temporal", "last")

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

    # Not `when_used="json"`, with which pydantic before 2.14 ignores `include` in other modes.
    @model_serializer(mode="wrap")
    def _only_used_keys(self, usual: Any, info: SerializationInfo) -> dict[str, Any]:
        unused = UNUSED_SPLIT_KEYS[self.kind] if info.mode_is_json() else ()
        return {key: value for key, value in usual(self).items() if key not in unused}
