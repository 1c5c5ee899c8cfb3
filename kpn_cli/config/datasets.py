"""Where a dataset's ratings come from, and how its files are read."""

from pathlib import Path
from typing import Any, Self

from pydantic import ValidationInfo, field_validator, model_validator

from kpn_cli.config.base import Count, Name, Section


class DatasetSpec(Section):
    """A known dataset (`name` alone), one file (`path`), or a given split (`train`, `test`)."""

    name: Name
    path: Path | None = None
    train: Path | None = None
    test: Path | None = None
    min_item_ratings: Count | None = None
    min_user_ratings: Count | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_name(cls, value: Any) -> Any:
        return {"name": value} if isinstance(value, str) else value

    @field_validator("path", "train", "test")
    @classmethod
    def _beside_config(cls, path: Path | None, info: ValidationInfo) -> Path | None:
        return path and (info.context or {}).get("folder", Path()) / path.expanduser()

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if (self.train is None) != (self.test is None) or (self.path and self.train):
            raise ValueError("give either `path`, or both `train` and `test`")
        return self

    @property
    def is_known(self) -> bool:
        return self.path is None and self.train is None

    @classmethod
    def of_file(cls, path: Path) -> Self:
        """The dataset that `--data` means: named after the file, and not condensed."""
        return cls(name=Path(path.name.removesuffix(".gz")).stem, path=path)
