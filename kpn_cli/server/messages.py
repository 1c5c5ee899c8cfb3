"""What requests and answers hold, with their limits."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, StrictBool, StrictInt, StrictStr

from kpn_cli.data.parsing.values import MAX_ID_CHARACTERS, MAX_MAGNITUDE

MOST_BYTES, LARGEST_BASKET, LONGEST_LIST = 1_000_000, 1000, 1000

Text = Annotated[StrictStr, Field(max_length=MAX_ID_CHARACTERS)]
# A float may have lost an id's digits, so it is none.
Id = Text | Annotated[StrictInt, Field(gt=-(10**30), lt=10**30)]
Rating = Annotated[
    float, Field(strict=True, allow_inf_nan=False, ge=-MAX_MAGNITUDE, le=MAX_MAGNITUDE)
]
Basket = (
    Annotated[list[Id], Field(max_length=LARGEST_BASKET, fail_fast=True)]
    | Annotated[dict[Text, Rating], Field(max_length=LARGEST_BASKET)]
)
Items = Annotated[list[Id], Field(fail_fast=True)]


class Question(BaseModel):
    """For a user, a basket, or both."""

    model_config = ConfigDict(extra="forbid")

    model: Text | None = Field(None, description="a model's name; the first by default")
    user: Id | None = None
    basket: Basket | None = Field(None, description="items, or each item with its rating")
    l: StrictInt = Field(10, ge=1, le=LONGEST_LIST, description="the length of the list")
    exclude: Items | None = Field(None, description="items never to list")
    only: Items | None = Field(None, description="the only items that may be listed")
    bought_before: StrictBool = Field(False, description="only what the user has had")
    explain: StrictBool = Field(False, description="adds `because` or `neighbors`")


class Item(BaseModel):
    item: str
    name: str | None


class Entry(Item):
    score: float | None
    source: Literal["model", "popular"] = Field(description="`popular` marks the fallback")
    bought_before: bool | None = Field(None, description="under `task: next`")
    because: list[Item] | None = Field(None, description="the user's items that add most")
    neighbors: int | None = Field(None, description="how many neighbours have the item")


class Answer(BaseModel):
    items: list[Entry]
    unknown: list[str] = Field(description="the request's items that the model lacks")
    unknown_user: bool | None = Field(None, description="for a request with a user")


class Found(BaseModel):
    items: list[Item]


class State(BaseModel):
    model: str
    status: Literal["ok", "stale"] = Field(description="`stale`: a newer file could not be loaded")
    problem: str | None
    method: str
    task: str
    explains: bool
    latest: str | None = Field(description="the time of its latest row, in UTC")
    sha256: str = Field(description="of the file that is being served")


class Health(State):
    """One model's state, and then all of them. If none is named, `status` is that of all."""

    models: list[State]


class Problem(BaseModel):
    error: str
