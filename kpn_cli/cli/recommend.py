from pathlib import Path

import click

from kpn_cli.cli import options
from kpn_cli.errors import KpnError
from kpn_cli.files import output


@click.command(cls=options.Command)
@click.argument("config_name", metavar="CONFIG")
@click.option(
    "--method", required=True, help="One of the config's methods, as in k-NN or EASE:l2=300."
)
@click.option("--k", type=int, help="The number of neighbours, for a method that has them.")
@click.option("-l", "length", type=int, required=True, help="The length of each list.")
@click.option("--user", multiple=True, help="List only for this user. Can be repeated.")
@click.option("--data", type=options.FILE, help="Train on this file, not the config's dataset.")
@options.read
@click.option("--dataset", help="The dataset to train on, if the config has several.")
@click.option("--seed", type=int, help="For ties and draws.  [default: the config's first]")
@click.option("--out", type=options.FILE, help="Replace this file, atomically, with the lists.")
@click.option(
    "--exclude",
    type=options.FILE,
    multiple=True,
    help="Items, or user,item pairs, never to list. Can be repeated.",
)
@click.option(
    "--fallback", type=click.Choice(["popular"]), help="Fill short lists, and serve unknown users."
)
@options.data_dir
@options.jobs
@options.plugin
def recommend(
    config_name: str,
    method: str,
    k: int | None,
    length: int,
    user: tuple[str, ...],
    data: Path | None,
    read: tuple[str, ...],
    dataset: str | None,
    seed: int | None,
    out: Path | None,
    exclude: tuple[Path, ...],
    fallback: str | None,
    data_dir: Path,
    jobs: int | None,
) -> None:
    """Train on all the ratings, and print lists as CSV."""
    seeds = [] if seed is None else [seed]
    config = options.config_from(
        config_name, [] if dataset is None else [dataset], [data] if data else [], read, seeds
    )

    from kpn_cli.api import use_cores
    from kpn_cli.data.list_files import read_exclusions
    from kpn_cli.experiment.exports import write_csv
    from kpn_cli.experiment.inputs import read_inputs
    from kpn_cli.experiment.recommending import Request, check_request, recommendations

    request = Request(method, k, length, user or None, fallback=fallback)
    check_request(config, request)
    spec = config.datasets[0]
    for source in (Path(config_name), spec.path, spec.train, spec.test, *exclude):
        if out and source and source.is_file() and out.exists() and out.samefile(source):
            raise KpnError(f"--out would replace the input {source}. Choose another file.")
    threads = use_cores(jobs)
    request = request._replace(excluded=[read_exclusions(path) for path in exclude])
    lists = recommendations(read_inputs(config, data_dir), request, threads)
    with output(out) as file:
        write_csv(lists, file)
