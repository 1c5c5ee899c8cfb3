from pathlib import Path
from typing import Any

import click

from kpn_cli.cli import options, training


@click.command(cls=options.Command)
@click.argument("config_name", metavar="CONFIG_OR_RUN_DIR")
@training.options_to_train
@click.option(
    "--out", type=options.FILE, required=True, help="The model's file, replaced atomically."
)
@options.jobs
@options.plugin
def fit(config_name: str, out: Path, jobs: int | None, **keys: Any) -> None:
    """Train a config's method, or a run's pick, on all the ratings, and save the model."""
    from kpn_cli.errors import KpnError, pasteable

    if out.exists() and not out.is_file():
        raise KpnError(f"--out must be a plain file, and {out} is not.")
    model = training.trained(config_name, jobs, out, [], **keys)
    if explanation := model.why_no_lists():
        raise KpnError(explanation)
    model.save(out)
    size = f"{len(model.train):,} users and {len(model.train.catalog):,} items"
    name = model.setting.method + f" for `task: {model.task}`" * (model.task != "new")
    click.echo(
        f"Saved {name}, trained on {size}. It holds their ratings.",
        err=True,
    )
    click.echo(f"For lists: kpn recommend {pasteable(out)} -l 10", err=True)
