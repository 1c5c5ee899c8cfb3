"""What every part of a config has in common."""

from typing import Annotated

from pydantic import AfterValidator, BaseModel, ConfigDict, Field


class Section(BaseModel):
    """A frozen part of a config that refuses unknown keys.

    The YAML loader hands over every scalar but null as the text that was typed, so `007` and
    `no` stay names, and pydantic converts the text where a field is a number or a flag.
    """

    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True
    )


def _printable(name: str) -> str:
    if not name.strip() or not name.isprintable():
        raise ValueError("a name must be visible text on one line")
    return name


Name = Annotated[str, Field(max_length=200), AfterValidator(_printable)]
Count = Annotated[int, Field(ge=1, le=1_000_000)]
