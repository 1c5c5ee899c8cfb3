from pathlib import Path

import click

from kpn_cli.cli import options
from kpn_cli.files import output


@click.command(cls=options.Command)
@click.argument("model_path", metavar="MODEL", type=options.FILE)
@click.option("--item", required=True, help="The item whose nearest items are wanted.")
@click.option("-l", "length", type=int, required=True, help="How many of them.")
@options.plugin
def similar(model_path: Path, item: str, length: int) -> None:
    """Print an item's nearest items under a saved model, as CSV."""
    from kpn_cli import api
    from kpn_cli.serving.columns import write_lists

    nearest = api.load(model_path, jobs=1).similar_table(item, length)
    with output(None) as file:
        write_lists(nearest, file)
