"""Where a dataset's ratings come from, and how its files are read."""

import codecs
import re
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from numbers import Integral
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, ValidationError, field_validator, model_validator

from kpn_cli.config.base import ConfigPath, ConfigPaths, Count, Name, Section
from kpn_cli.config.builtin import KNOWN_NAMES
from kpn_cli.errors import KpnError, quoted, suggestion

# In the order in which they are tried.
SEPARATORS = {"tab": "\t", "::": "::", ";": ";", "|": "|", ",": ",", "space": " "}

DETECTED = "(detected)"
# The path of a dataset that is handed over in memory.
DATAFRAME = Path("DataFrame")
_FILE_KEYS = ("path", "train", "test")
_FILE_ENDING = re.compile(r"(\.[^.]*(?=\.(gz|bz2|xz|zip)$))?\.[^.]*$", re.IGNORECASE)


Rating = Annotated[float, Field(ge=-1e12, le=1e12)]


class Columns(Section):
    """Each column by its name in the header, or by its number from 1. Null means there is none.

    `order` is never detected: by default, an order is a user's rows of one time.
    """

    user: Name = DETECTED
    item: Name = DETECTED
    rating: Name | None = DETECTED
    time: Name | None = DETECTED
    order: Name | None = DETECTED

    def given(self) -> dict[str, str | None]:
        return {role: column for role, column in self if column != DETECTED}


class FileOptions(Section):
    """The keys that settle a file's form. What is left out is detected."""

    header: bool | None = None
    separator: str | None = None
    quotes: bool = True
    encoding: str | None = None
    sheet: str | None = None
    member: str | None = None

    @field_validator("separator")
    @classmethod
    def _known_separator(cls, separator: str | None) -> str | None:
        for name, text in SEPARATORS.items():
            if separator in (name, text, repr(text)[1:-1]):
                return name
        if separator is not None:
            raise ValueError(f"a separator is one of {', '.join(map(repr, SEPARATORS))}")
        return None

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, encoding: str | None) -> str | None:
        if encoding is None:
            return None
        try:
            "a".encode(encoding)
        except (LookupError, ValueError):
            raise ValueError("give an encoding's usual name, such as cp1250 or shift_jis") from None
        return codecs.lookup(encoding).name.removesuffix("-sig")


class Items(FileOptions):
    """The items' names: from a file of their own, or from the column `name` of the ratings."""

    path: ConfigPath | None = None
    id: Name | None = None
    name: Name | None = None

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if self.path is None and self.name is None:
            raise ValueError("give the `path` of a file of items, or the `name` of a column")
        for key, default in () if self.path else (("id", None), *FileOptions()):
            if getattr(self, key) != default:
                raise ValueError(f"`{key}` is for a file of items: give its `path`, or remove it")
        return self


class Events(Section):
    """A row's rating is the weight of its event."""

    column: Name
    weights: Annotated[dict[Name, Rating], Field(min_length=1)]

    def __hash__(self) -> int:
        return hash((self.column, frozenset(self.weights.items())))


class ReadOptions(FileOptions):
    """The keys that turn a file into rows."""

    columns: Columns = Columns()
    decimal: Literal["point", "comma"] | None = None
    time_format: str | None = None
    incomplete: Literal["refuse", "drop"] = "refuse"
    layout: Literal["rows", "adjacency"] = "rows"
    events: Events | None = None
    items: Items | None = None

    @property
    def name_column(self) -> str | None:
        return self.items.name if self.items and not self.items.path else None

    @field_validator("time_format")
    @classmethod
    def _usable_time_format(cls, pattern: str | None) -> str | None:
        if pattern is None:
            return None
        try:
            parsed = datetime.strptime(datetime(2001, 2, 3, tzinfo=UTC).strftime(pattern), pattern)
            if parsed.year == 2001:
                return pattern
        except (ValueError, re.error):
            pass
        raise ValueError("a time format uses strptime's codes and has a year, as in %d/%m/%Y")


_SECTIONS: dict[str, type[Section]] = {"columns": Columns, "events": Events, "items": Items}


class Preparation(Section):
    """The steps from rows to one rating for each user and item, in their order."""

    repeats: Literal["last", "sum", "count"] = "last"
    min_rating: Rating | None = None
    transform: Literal["none", "binary", "log"] = "none"
    core: Count | None = None


class DatasetSpec(Preparation, ReadOptions):
    """A known dataset (`name` alone), files (`path`), or a given split (`train`, `test`)."""

    name: Name
    path: ConfigPaths | None = None
    train: ConfigPaths | None = None
    test: ConfigPaths | None = None
    min_item_ratings: Count | None = None
    min_user_ratings: Count | None = None
    drop_users: tuple[str, ...] = ()
    drop_items: tuple[str, ...] = ()

    @field_validator("drop_users", "drop_items", mode="before")
    @classmethod
    def _as_ids(cls, ids: Any) -> Any:
        """One id needs no brackets, and null drops nothing."""
        if ids is None:
            return ()
        ids = [ids] if isinstance(ids, str | Integral) else ids
        if not isinstance(ids, Iterable) or isinstance(ids, Mapping):
            return ids
        return [str(one).strip() if isinstance(one, str | Integral) else one for one in ids]

    @model_validator(mode="before")
    @classmethod
    def _from_name(cls, value: Any) -> Any:
        return {"name": value} if isinstance(value, str) else value

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if (self.train is None) != (self.test is None) or (self.path and self.train):
            raise ValueError("give either `path`, or both `train` and `test`")
        if not self.is_known:
            return self
        if self.name not in KNOWN_NAMES:
            raise ValueError(
                f"{quoted(self.name)} is not a known dataset. {suggestion(self.name, KNOWN_NAMES)} "
                "A file of your own needs a `name` and a `path`"
            )
        for key, default in ReadOptions():
            if getattr(self, key) != default and (key != "items" or self.name_column):
                raise ValueError(f"`{key}` is for a file of your own, not for {self.name}")
        return self

    @model_validator(mode="after")
    def _keys_fit_together(self) -> Self:
        if self.events and self.repeats == "count":
            raise ValueError("`repeats: count` would ignore the weights of `events`: use `sum`")
        if self.makes_ratings and (self.columns.given().get("rating") or self.decimal):
            source = "`events`" if self.events else "`repeats: count`"
            key = "decimal" if self.decimal else "columns.rating"
            raise ValueError(f"{source} makes the ratings, so `{key}` has no use: remove one")
        of_columns = {
            "columns": self.columns.given(),
            "decimal": self.decimal,
            "time_format": self.time_format,
            "incomplete": self.incomplete == "drop",
            "events": self.events,
            "items.name": self.name_column,
        }
        for key, value in of_columns.items():
            if value and self.layout == "adjacency":
                raise ValueError(f"`layout: adjacency` has no columns, so remove `{key}`")
        return self

    @property
    def makes_ratings(self) -> bool:
        """Whether the ratings come from something other than a column of them."""
        return self.events is not None or self.repeats == "count"

    @property
    def preparation(self) -> Preparation:
        return Preparation(**{key: getattr(self, key) for key in Preparation.model_fields})

    @property
    def is_known(self) -> bool:
        return self.path is None and self.train is None

    @property
    def is_frame(self) -> bool:
        return (self.path or self.train) == DATAFRAME

    @property
    def is_split(self) -> bool:
        """Whether it comes as a training part and a test part."""
        return self.name == "gowalla" if self.is_known else self.train is not None

    @property
    def paths(self) -> list[Any]:
        """The path or paths of each key that names files."""
        paths = (self.path, self.train, self.test, self.items and self.items.path)
        return [one for one in paths if one]

    def with_keys(self, **keys: Any) -> Self:
        """A role among the keys, such as `user`, goes into `columns`."""
        typed = self.model_dump(exclude_unset=True)
        if roles := {role: keys.pop(role) for role in Columns.model_fields if role in keys}:
            keys["columns"] = typed.get("columns", {}) | roles
        return self.checked(typed | keys)

    def without(self, *keys: str) -> Self:
        """As if these keys, or roles, had not been typed."""
        left_out: dict[str, Any] = {"columns": set(keys)} | dict.fromkeys(keys, True)
        return self.checked(self.model_dump(exclude_unset=True, exclude=left_out))

    def as_typed(self) -> dict[str, Any]:
        """The keys that are set, even to a default, for a config in the current folder."""

        def located(path: str | list[str]) -> Any:
            # A path with a folder may come from a config in that folder, where it would not lead.
            if isinstance(path, list):
                return list(map(located, path))
            return str(Path(path).absolute()) if len(Path(path).parts) > 1 else path

        typed = self.model_dump(mode="json", exclude_unset=True)
        typed["columns"] = self.columns.given()
        for entry in (typed, typed.get("items") or {}):
            entry |= {key: located(entry[key]) for key in _FILE_KEYS if entry.get(key)}
        order = dict.fromkeys(["name", *_FILE_KEYS, "columns", *DatasetSpec.model_fields])
        order = {key: None for key in order if not (self.is_frame and key in _FILE_KEYS)}
        return {key: typed[key] for key in order if typed.get(key) not in (None, {})}

    def without_folders(self) -> dict[str, Any]:
        """The JSON form for what gets shared: it names files without saying where they lie."""
        keys = self.model_dump(mode="json")
        for entry in (keys, keys.get("items") or {}):
            for key in _FILE_KEYS:
                if isinstance(files := entry.get(key), list):
                    entry[key] = list(dict.fromkeys(Path(file).name for file in files))
                elif files:
                    entry[key] = Path(files).name
        return keys

    @classmethod
    def of_file(cls, path: Path, **keys: Any) -> Self:
        """The dataset of one file: named after the file, and not condensed."""
        name = path.parent.name if "*" in path.name else _FILE_ENDING.sub("", path.name)
        stem = "".join(filter(str.isprintable, name.replace("*", "")))
        return cls.checked({"name": stem.strip()[:200] or "ratings", "path": path} | keys)

    @classmethod
    def checked(cls, keys: dict[str, Any]) -> Self:
        """A dataset from keys that come from no config file, with a short message for a mistake."""
        try:
            return cls.model_validate(keys)
        except ValidationError as error:
            mistake = error.errors()[0]
        key = ".".join(map(str, mistake["loc"]))
        if mistake["type"] == "extra_forbidden":
            valid = _SECTIONS.get(key.rpartition(".")[0], cls).model_fields
            raise KpnError(f"Unknown key {quoted(key)}. {suggestion(mistake['loc'][-1], valid)}")
        if mistake["type"] == "missing":
            raise KpnError(f"The key {key} is required.")
        reason = mistake["msg"].removeprefix("Value error, ")
        raise KpnError(f"{key} cannot be {quoted(mistake['input'])}: {reason}." if key else reason)
