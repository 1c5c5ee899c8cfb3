"""What every part of a config has in common."""

from collections import Counter
from pathlib import Path, PurePath
from typing import Annotated, Any, Literal, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationInfo,
)

from kpn_cli.errors import quoted
from kpn_cli.files import expanded


class Section(BaseModel):
    """A frozen part of a config that refuses unknown keys.

    The YAML loader hands over every scalar but null as the text that was typed, so `007` and
    `no` stay names, and pydantic converts the text where a field is a number or a flag.
    """

    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True
    )


def _printable(name: str) -> str:
    # Some scripts, and emoji, are written with invisible joiners.
    visible = name.replace("\u200c", "").replace("\u200d", "")
    if not visible.strip() or not visible.isprintable():
        raise ValueError(f"a name must be visible text on one line, not {quoted(name)}")
    return name


Name = Annotated[str, Field(max_length=200), AfterValidator(_printable)]
Task = Literal["new", "next", "basket"]
Count = Annotated[int, Field(ge=1, le=1_000_000)]


def _as_list(value: Any) -> Any:
    return [value] if isinstance(value, str | int | dict) else value


def _distinct(values: tuple[Any, ...]) -> tuple[Any, ...]:
    if not values:
        raise ValueError("the list is empty: give at least one value")
    value, times = Counter(values).most_common(1)[0]
    if times > 1:
        raise ValueError(f"{value!r} is listed more than once")
    return values


def _ascending(values: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(sorted(values))


T = TypeVar("T")
# One or more distinct values; a single one needs no brackets.
Several = Annotated[tuple[T, ...], BeforeValidator(_as_list), AfterValidator(_distinct)]
Ascending = Annotated[Several[T], AfterValidator(_ascending)]


def _beside_config(path: Path, info: ValidationInfo) -> Path:
    return (info.context or {}).get("folder", Path()) / expanded(path)


ConfigPath = Annotated[Path, AfterValidator(_beside_config)]


def _one_or_several(value: Any, info: ValidationInfo) -> Path | tuple[Path, ...]:
    names = value if isinstance(value, list | tuple) else [value]
    if not names or not all(isinstance(name, str | PurePath) for name in names):
        raise ValueError("give a file, a pattern such as orders/*.csv, or a list of them")
    paths = tuple(_beside_config(Path(name), info) for name in names)
    return paths if len(paths) > 1 else paths[0]


# A Path, or a tuple of several. As a union, it would report each mistake once for each type.
ConfigPaths = Annotated[Any, AfterValidator(_one_or_several)]
