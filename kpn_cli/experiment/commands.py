"""commands.json: what was typed for each dataset. Only this file tells where the data lies."""

import json
from collections.abc import Mapping
from typing import Any, NamedTuple

from pydantic import TypeAdapter

from kpn_cli.experiment.folder import COMMANDS, RunFolder


class Typed(NamedTuple):
    """The arguments of each `kpn run`, and those that give `kpn recommend` the config and data.

    Python types none. `dataset` has its keys and `data_dir`, with paths from the run's folder.
    """

    runs: list[list[str]]
    source: list[str]
    dataset: dict[str, Any] | None = None


def read_commands(folder: RunFolder) -> dict[str, Typed]:
    """By dataset. No result depends on the file, so a damaged one counts as none."""
    try:
        stored = json.loads((folder.path / COMMANDS).read_bytes())
        return TypeAdapter(dict[str, Typed]).validate_python(stored)
    except (OSError, ValueError):
        return {}


def add_commands(folder: RunFolder, new: Mapping[str, Typed]) -> None:
    held = read_commands(folder)
    for name, typed in new.items():
        earlier = [run for run in held.get(name, typed).runs if run not in typed.runs]
        held[name] = typed._replace(
            runs=[*earlier, *typed.runs], source=typed.source or held.get(name, typed).source
        )
    records = {name: typed._asdict() for name, typed in held.items()}
    folder.write(COMMANDS, json.dumps(records, indent=1) + "\n")
