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
    import numpy as np

    from kpn_cli.serving import model_file
    from kpn_cli.serving.recommender import checked_count
    from kpn_cli.serving.requests import item_columns, write_lists
    from kpn_cli.workers import Threads

    model = model_file.load(model_path, Threads(1))
    nearest = model.similar(item, checked_count("l", length))
    with output(None) as file:
        write_lists(
            {"rank": np.arange(1, len(nearest.values) + 1)} | item_columns(model, nearest), file
        )
