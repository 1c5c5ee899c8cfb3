from pathlib import Path

import click

from kpn_cli.cli import options
from kpn_cli.errors import KpnError
from kpn_cli.files import replacing


@click.command()
@click.argument("config_name", metavar="CONFIG")
@click.option("--method", required=True, help="One of the config's methods.")
@click.option("--k", type=int, required=True, help="The number of neighbours.")
@click.option("-l", "length", type=int, required=True, help="The length of each list.")
@click.option("--user", multiple=True, help="List only for this user. Can be repeated.")
@options.data
@options.read
@click.option("--dataset", help="The dataset to train on, if the config has several.")
@click.option("--seed", type=int, help="For ties and draws.  [default: the config's first]")
@click.option("--out", type=options.FILE, help="Replace this file, atomically, with the lists.")
@click.option("--exclude", type=options.FILE, help="Items, or user,item pairs, never to list.")
@click.option(
    "--fallback", type=click.Choice(["popular"]), help="Fill short lists, and serve unknown users."
)
@options.data_dir
@options.jobs
def recommend(
    config_name: str,
    method: str,
    k: int,
    length: int,
    user: tuple[str, ...],
    data: Path | None,
    read: tuple[str, ...],
    dataset: str | None,
    seed: int | None,
    out: Path | None,
    exclude: Path | None,
    fallback: str | None,
    data_dir: Path,
    jobs: int | None,
) -> None:
    """Train on all the ratings, and print lists as CSV."""
    seeds = [] if seed is None else [seed]
    config = options.config_from(config_name, [dataset] if dataset else [], data, read, seeds)

    from kpn_cli import api
    from kpn_cli.config.experiment import Setting
    from kpn_cli.experiment.exports import write_csv

    setting, spec = Setting(method, k), config.datasets[0]
    api.check_recommend(config, setting, length, fallback)
    for source in (Path(config_name), spec.path, spec.train, spec.test, exclude):
        if out and source and out.resolve() == source.resolve():
            raise KpnError(f"--out would replace the input {source}. Choose another file.")
    threads = api.use_cores(jobs)
    inputs = api.read_inputs(config, data_dir)
    lists = api.recommend_columns(inputs, setting, length, user or None, exclude, fallback, threads)
    with replacing(out) if out else click.open_file("-", "wb") as file:
        write_csv(lists, file)
