from pathlib import Path

import click

from kpn_cli.cli import options
from kpn_cli.errors import KpnError
from kpn_cli.files import file_name, replacing


@click.command(cls=options.Command)
@click.argument("run_dir", type=options.FOLDER)
@click.argument("what", type=click.Choice(["splits", "lists", "users"]))
@click.option("--out", type=options.FOLDER, required=True, help="Gets DATASET/seed-N/ folders.")
@click.option("--dataset", multiple=True, help="Only this dataset. Can be repeated.")
@click.option("--seed", type=int, multiple=True, help="Only this seed. Can be repeated.")
@click.option("--method", multiple=True, help="Only this method. Can be repeated.")
@click.option("--k", type=int, multiple=True, help="Only this k. Can be repeated.")
@options.plugin
def export(
    run_dir: Path,
    what: str,
    out: Path,
    dataset: tuple[str, ...],
    seed: tuple[int, ...],
    method: tuple[str, ...],
    k: tuple[int, ...],
) -> None:
    """Write a run's splits, lists or per-user metrics as CSV."""
    from kpn_cli.data.writing import write_csv
    from kpn_cli.experiment.exports import Selection, exported
    from kpn_cli.experiment.record import open_record

    run, selection = open_record(run_dir), Selection(dataset, seed, method, k)
    splits, written = selection.splits(run.folder), 0
    for stored in splits:
        name, number = stored.key
        for file, columns in exported(what, run.config, stored, selection):
            with replacing(out / file_name(name) / f"seed-{number}" / file) as target:
                write_csv(columns, target)
            written += 1
    if not written:
        raise KpnError(f"nothing in {run_dir} fits all of these options at once.")
    click.echo(f"Wrote {written} file(s) under {out}.", err=True)
