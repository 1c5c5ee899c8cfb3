from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from kpn_cli.cli import options, training
from kpn_cli.errors import KpnError
from kpn_cli.files import output


@click.command(cls=options.Command)
@click.argument("source", metavar="CONFIG_OR_MODEL")
@click.option("-l", "length", type=int, required=True, help="The length of each list.")
@click.option("--user", multiple=True, help="List only for this user. Can be repeated.")
@click.option(
    "--basket",
    multiple=True,
    metavar="ITEM",
    help="List for a visitor, or the one --user, with this item. Can be repeated.",
)
@click.option(
    "--histories", type=options.DATA, help="List for the visitors in this file of ratings."
)
@click.option(
    "--exclude",
    type=options.FILE,
    multiple=True,
    help="Items, or user,item pairs, never to list. Can be repeated.",
)
@click.option("--only", type=options.FILE, help="The only items that may be listed.")
@click.option(
    "--bought-before", is_flag=True, help="Under `task: next`, list only what each user has had."
)
@click.option(
    "--fallback", type=click.Choice(["popular"]), help="Fill short lists, and serve unknown users."
)
@click.option("--explain", is_flag=True, help="Add what lies behind each recommendation.")
@click.option("--out", type=options.FILE, help="Replace this file, atomically, with the lists.")
@training.options_to_train
@options.jobs
@options.plugin
def recommend(
    source: str,
    length: int,
    user: tuple[str, ...],
    basket: tuple[str, ...],
    histories: Path | None,
    exclude: tuple[Path, ...],
    only: Path | None,
    bought_before: bool,
    fallback: str | None,
    explain: bool,
    out: Path | None,
    jobs: int | None,
    **keys: Any,
) -> None:
    """Print lists as CSV, from a saved model or from a config's method."""
    from kpn_cli import api
    from kpn_cli.data.opening.archives import check_file
    from kpn_cli.serving import model_file
    from kpn_cli.serving.arguments import check_request
    from kpn_cli.serving.columns import write_lists

    if (histories and (user or basket)) or (basket and user[1:]):
        raise KpnError("give one of --user, --basket and --histories, or one --user with a basket.")
    for path in filter(None, (only, *exclude)):
        check_file(path, may_be_empty=True)
    check_request(length, fallback)
    inputs = [Path(source), histories, only, *exclude]
    if model_file.is_model_file(Path(source)):
        for name in keys:
            if click.get_current_context().get_parameter_source(name) != ParameterSource.DEFAULT:
                raise KpnError(
                    f"{source} is a fitted model, so --{name.replace('_', '-')} has no effect. "
                    "Leave it out."
                )
        training.refuse_to_replace(out, inputs)
        model = api.load(source, jobs)
    else:
        model = training.trained(source, jobs, out, inputs, **keys)
    limits = model.limits(exclude, only, bought_before)
    lists, _ = model.table(
        length, user or None, basket or None, histories, limits, fallback, explain
    )
    with output(out) as file:
        write_lists(lists, file)
