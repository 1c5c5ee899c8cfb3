"""`--read KEY=VALUE`: a dataset's keys, for commands that take a file without a config."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from kpn_cli.errors import KpnError, quoted, suggestion

if TYPE_CHECKING:
    from kpn_cli.config.datasets import DatasetSpec

read = click.option(
    "--read",
    multiple=True,
    metavar="KEY=VALUE",
    help="How to read the data file, such as user=customer, rating=null or "
    "time_format=%d/%m/%Y. Can be repeated.",
)


def file_spec(path: Path, read: Sequence[str] = ()) -> "DatasetSpec":
    """The dataset of one file: named after it, and condensed only if `--read` says so."""
    from kpn_cli.config.datasets import DatasetSpec

    return DatasetSpec.of_file(path, **read_keys(read))


def read_keys(read: Sequence[str]) -> dict[str, Any]:
    """The values of `--read` as the keys of a dataset in a config."""
    from kpn_cli.config.datasets import Columns, Preparation, ReadOptions

    roles = list(Columns.model_fields)
    nested = ("columns", "events", "items")
    others = [key for key in ReadOptions.model_fields if key not in nested]
    filters = ["drop_users", "drop_items", "min_item_ratings", "min_user_ratings"]
    valid = [*roles, *others, *Preparation.model_fields, *filters]
    keys: dict[str, Any] = {"columns": {}}
    for entry in read:
        key, equals, value = entry.partition("=")
        key = key.strip().removeprefix("columns.").replace("-", "_")
        if not equals or not value:
            raise KpnError(f"--read {quoted(entry)} needs a key and a value, as in user=customer.")
        if key.partition(".")[0] in nested[1:]:
            raise KpnError(f"--read takes plain values only. Give `{key}` in a config's dataset.")
        if key not in valid:
            raise KpnError(f"--read has no key {quoted(key)}. {suggestion(key, valid)}")
        if key in ("drop_users", "drop_items"):
            # An id may hold a comma, or be the word null, so each takes an option of its own.
            keys[key] = [*keys.get(key, ()), *([] if value == "[]" else [value])]
            continue
        section = keys["columns"] if key in roles else keys
        if key in section:
            raise KpnError(f"--read gives {key} twice. Keep one.")
        is_null = value.lower() in ("null", "none") and key != "transform"
        section[key] = None if is_null else value
    return keys
