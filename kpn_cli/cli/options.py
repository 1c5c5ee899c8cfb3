"""Options that several commands take."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from kpn_cli.cli import reading
from kpn_cli.errors import KpnError

if TYPE_CHECKING:
    from kpn_cli.config.experiment import Config

FILE = click.Path(dir_okay=False, path_type=Path)
FOLDER = click.Path(file_okay=False, path_type=Path)

data = click.option("--data", type=FILE, help="Use this ratings file, not the config's datasets.")
read = reading.read
data_dir = click.option(
    "--data-dir", type=FOLDER, default="data", show_default=True, help="Where downloads are kept."
)
jobs = click.option(
    "--jobs", type=click.IntRange(1, 1024), metavar="N", help="Cores to use.  [default: all]"
)


def config_from(
    source: str, names: Sequence[str], data: Path | None, read: Sequence[str], seeds: Sequence[int]
) -> "Config":
    """The config, with what `--dataset`, `--data`, `--read` and `--seed` replace."""
    from kpn_cli.config.load import load_config

    if read and not data:
        raise KpnError("--read describes the file after --data. In a config, use a dataset's keys.")
    files = [reading.file_spec(data, read)] if data else []
    return load_config(source, [*names, *files], seeds)
