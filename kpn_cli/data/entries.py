"""A dataset's keys as text to paste, and the one message for data that needs them."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import yaml

from kpn_cli.config.datasets import DatasetSpec
from kpn_cli.data.reading.table import read_options
from kpn_cli.errors import KpnError

_FILE_KEYS = ("path", "train", "test")


def config_entry(spec: DatasetSpec) -> str:
    return yaml.safe_dump(
        {"datasets": [_keys(spec)]}, sort_keys=False, default_flow_style=None, allow_unicode=True
    )


def refusal_with_entry(
    spec: DatasetSpec,
    problems: Sequence[KpnError],
    findings: Sequence[str],
    remaining: KpnError | None = None,
) -> KpnError:
    """`remaining` is a problem that no key of the entry settles."""
    lines = [f"{spec.name} cannot be used as it is.", *(f"  {problem}" for problem in problems)]
    if remaining:
        lines += ["With the keys below, this is still to be mended:", f"  {remaining}"]
    if findings:
        lines += ["Why the entry below has its other keys:", *(f"  {one}" for one in findings)]
    if spec.is_frame:
        keys = {key: value for key, value in _keys(spec).items() if key not in _FILE_KEYS}
        lines += ["These keys have kpn's guesses. Check them, and pass:", "", f"dataset={keys!r}"]
    else:
        entry = config_entry(_for_any_folder(spec)).rstrip()
        if options := _as_options(spec):
            lines += ["After --data, the entry below is:", f"  {options}"]
        lines += [
            "This entry has kpn's guesses. Check them, and paste it into a config in the "
            "current folder:",
            "",
            entry,
        ]
    return KpnError("\n".join(lines))


def _as_options(spec: DatasetSpec) -> str:
    """Nothing for events, which `--read` does not take. The items' names are left out."""
    keys = {k: v for k, v in _keys(spec).items() if k not in ("name", "items", *_FILE_KEYS)}
    if "events" in keys or spec.is_split:
        return ""
    pairs = [*keys.pop("columns", {}).items(), *keys.items()]
    return " ".join(
        read_options(**{key: one if isinstance(one, str) else json.dumps(one)})
        for key, value in pairs
        for one in (value if isinstance(value, list) and value else [value])
    )


def _keys(spec: DatasetSpec) -> dict[str, Any]:
    """All that are set, since a typed default such as `transform: none` has a meaning."""
    typed = spec.model_dump(mode="json", exclude_unset=True)
    order = dict.fromkeys(["name", *_FILE_KEYS, "columns", *DatasetSpec.model_fields])
    keys = {key: typed[key] for key in order if typed.get(key) not in (None, {})}
    if "columns" in keys:
        keys["columns"] = spec.columns.given()
    return keys


def _for_any_folder(spec: DatasetSpec) -> DatasetSpec:
    """A path with a folder may come from a config in that folder, where it would not lead."""

    def located(paths: Path | tuple[Path, ...]) -> Any:
        if isinstance(paths, tuple):
            return tuple(map(located, paths))
        return paths.absolute() if len(paths.parts) > 1 else paths

    moved = {key: located(paths) for key in _FILE_KEYS if (paths := getattr(spec, key))}
    if spec.items and spec.items.path:
        moved["items"] = spec.items.model_copy(update={"path": located(spec.items.path)})
    return spec.model_copy(update=moved)
