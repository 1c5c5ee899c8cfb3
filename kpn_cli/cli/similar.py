from pathlib import Path

import click

from kpn_cli.cli import options, training
from kpn_cli.files import output


@click.command(cls=options.Command)
@click.argument("model_path", metavar="MODEL", type=options.FILE)
@click.option("-l", "length", type=int, required=True, help="How many for each item.")
@click.option("--item", multiple=True, help="Only for this item. Can be repeated.")
@click.option(
    "--exclude", type=options.FILE, multiple=True, help="Items never to list. Can be repeated."
)
@click.option("--only", type=options.FILE, help="The only items that may be listed.")
@click.option(
    "--fallback", type=click.Choice(["popular"]), help="Fill short lists, and serve unknown items."
)
@click.option("--out", type=options.FILE, help="Replace this file, atomically, with the table.")
@options.jobs
@options.plugin
def similar(
    model_path: Path,
    length: int,
    item: tuple[str, ...],
    exclude: tuple[Path, ...],
    only: Path | None,
    fallback: str | None,
    out: Path | None,
    jobs: int | None,
) -> None:
    """Print each item's nearest items under a saved model, as CSV."""
    from kpn_cli import api
    from kpn_cli.serving.columns import write_lists

    training.refuse_to_replace(out, [model_path, only, *exclude])
    model = api.load(model_path, jobs)
    table = model.similar_table(item, length, model.limits(exclude, only), fallback)
    with output(out) as file:
        write_lists(table, file)
