"""What methods and their keys mean: from each model's docstring, and its fields' descriptions."""

import inspect
from collections.abc import Iterable, Sequence
from typing import Any

from kpn_cli.config.experiment import Config
from kpn_cli.config.grid import spelt
from kpn_cli.config.methods import ALGORITHMS, Method, model_class
from kpn_cli.report import wording
from kpn_cli.report.rows import Row


def keys_tried(methods: Sequence[Method]) -> dict[str, list[str]]:
    """The values of each key among a method's variants, unless all have the default."""
    changed = (one.model_dump(by_alias=True, exclude_defaults=True) for one in methods)
    dumps = [one.model_dump(mode="json", by_alias=True) for one in methods]
    keys = dict.fromkeys(key for one in changed for key in one if key != "variant_of")
    tried = {key: dict.fromkeys(plain(one[key]) for one in dumps if key in one) for key in keys}
    return {key: list(values) for key, values in tried.items() if values}


def plain(value: Any) -> str:
    """A config's value, in a line."""
    if isinstance(value, dict):
        return ", ".join(f"{key}: {item}" for key, item in value.items() if item is not None)
    if isinstance(value, list):
        return ", ".join(" = ".join(x) if isinstance(x, list) else str(x) for x in value)
    return spelt(value)


def glossary(config: Config, rows: Iterable[Row]) -> dict[str, str]:
    """A line for each method among these rows, and then for each of their keys."""
    methods = {t.setting.family: t.setting.parameters for row in rows for t in row.trials}
    lines, keys, families = {}, dict[str, dict[str, None]](), config.families
    for name, method in methods.items():
        fields = [*Method.model_fields.items(), *type(method).model_fields.items()]
        meanings = {one.alias or key: one.description for key, one in fields if one.description}
        tried = keys_tried([config.methods[variant] for variant in families[name]])
        for key in (*tried, *["k"] * method.uses_k):
            if meaning := meanings.get(key):
                keys.setdefault(key, {})[meaning] = None
        # These tell methods of one model apart. The others are in a setting's name.
        fixed = [
            f"`{key}: {values[0]}`"
            for key, values in tried.items()
            if len(values) == 1 and key in meanings and key != "k"
        ]
        text = model_class(method.algorithm).__doc__ if method.algorithm in ALGORITHMS else None
        summary = inspect.cleandoc(text or "").partition("\n\n")[0].split()
        lines[name] = wording.sentences(
            *summary, f"It has {wording.listed(fixed)}." if fixed else ""
        )
    lines |= {key: f"{wording.capitalized('; or '.join(texts))}." for key, texts in keys.items()}
    return {name: line for name, line in lines.items() if line}
