"""What was run, in words."""

from typing import Any

from kpn_cli.config.methods import Method
from kpn_cli.experiment.commands import command_line
from kpn_cli.report import wording
from kpn_cli.report.analysis import Analysis
from kpn_cli.report.run import Run
from kpn_cli.report.table import Column, Table


def methods(run: Run) -> Table:
    """A tuned method has all the values that were tried."""
    variants: list[list[Method]] = [[] for _ in run.names]
    for name, row in run.rows.items():
        variants[row].append(run.config.methods[name])
    columns = [
        Column("number", "#", range(1, len(variants) + 1), "d"),
        Column("method", "method", run.names),
        Column("keys", "its keys, where not the default", [*map(_definition, variants)]),
    ]
    return Table("", "The methods, numbered as in the figures", "", columns)


def _definition(variants: list[Method]) -> str:
    values, wanted = dict[str, dict[str, None]](), {"algorithm", "select", "lists"}
    for method in variants:
        keys = method.model_dump(mode="json", by_alias=True, exclude={"variant_of"})
        usual = {one.alias or name: one.default for name, one in type(method).model_fields.items()}
        for key, value in (dict(keys.pop("parameters", ())) | keys).items():
            values.setdefault(key, {})["null" if value is None else str(value)] = None
            wanted |= {key} if value != usual.get(key) else set()
    return _plain({key: " or ".join(own) for key, own in values.items() if key in wanted})


def setup(run: Run) -> dict[str, str]:
    """The config but for its datasets and methods, and the versions."""
    keys = run.config.model_dump(mode="json", exclude={"name", "datasets", "model", "methods"})
    keys |= {"metrics": run.metrics, "baseline": run.names[run.baseline]}
    keys |= {"versions": run.manifest["versions"]}
    return {key: _plain(value) for key, value in keys.items() if value not in (None, [], False)}


def of_dataset(a: Analysis) -> dict[str, list[str]]:
    info, splits, typed = a.dataset.info, a.dataset.splits, a.run.commands.get(a.dataset.name)
    ratings, users, dropped = (
        wording.span([split[key] for split in splits])
        for key in ("test_ratings", "test_users", "test_ratings_dropped")
    )
    found = {
        "command": [command_line(["run", *one]) for one in typed.runs] if typed else ["not kept"],
        "files' SHA-256": [f"{one['sha256']}  {one['name']}" for one in info.get("files", ())],
        "ratings": ["{ratings:,}, of {items:,} items by {users:,} users".format(**info)],
        "digest of the ratings, in any file form": [info["sha256"]],
        "split used": [_plain(split["split"]) for split in splits[:1] if "split" in split],
        "evaluated per split": [f"{ratings} test ratings of {users} users; {dropped} dropped"],
        "notes": [*info["notes"], *splits[0]["notes"]],
    }
    return {key: lines for key, lines in found.items() if lines}


def _plain(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{key}: {item}" for key, item in value.items() if item is not None)
    return ", ".join(map(str, value)) if isinstance(value, list) else str(value)
