from pathlib import Path
from typing import TYPE_CHECKING

import click
from click.core import ParameterSource

from kpn_cli.cli import options
from kpn_cli.config.builtin import builtin_names
from kpn_cli.errors import KpnError, all_of, pasteable
from kpn_cli.files import file_name

if TYPE_CHECKING:
    from kpn_cli.config.experiment import Config
    from kpn_cli.experiment.commands import Typed


@click.command(
    cls=options.Command,
    help="Run an experiment, or continue one.\n\n"
    f"CONFIG is a YAML file, or a built-in: {', '.join(builtin_names())}.",
)
@click.argument("config_name", metavar="CONFIG")
@click.option("--out", type=options.FOLDER, help="The run's folder.  [default: results/NAME]")
@click.option("--dataset", multiple=True, help="Run only this dataset. Can be repeated.")
@click.option("--data", type=options.DATA, multiple=True, help="Run on this file. Can be repeated.")
@options.read
@click.option("--seed", type=int, multiple=True, help="Replace the seeds. Can be repeated.")
@options.task
@options.data_dir
@options.jobs
@click.option("--scheduler", metavar="ADDRESS", help="Make the lists on this Dask cluster.")
@click.option(
    "--wait",
    type=click.IntRange(1),
    metavar="SECONDS",
    help="How long to wait for the cluster, or for a worker.  [default: 30]",
)
@click.option("--dry-run", is_flag=True, help="Print what is done and what is to compute.")
@click.option("--overwrite", is_flag=True, help="Replace the run that the folder holds.")
@options.plugin
def run(
    config_name: str,
    out: Path | None,
    dataset: tuple[str, ...],
    data: tuple[Path, ...],
    read: tuple[str, ...],
    seed: tuple[int, ...],
    task: str | None,
    data_dir: Path,
    jobs: int | None,
    scheduler: str | None,
    wait: int | None,
    dry_run: bool,
    overwrite: bool,
) -> None:
    if wait and scheduler is None:
        raise KpnError("--wait is the time to wait for a cluster. Give --scheduler too.")
    config = options.config_from(config_name, dataset, data, read, seed, task)

    from kpn_cli import api
    from kpn_cli.experiment.cluster import Scheduler
    from kpn_cli.experiment.estimate import search_cost
    from kpn_cli.experiment.folder import RunFolder
    from kpn_cli.experiment.inputs import for_run, read_inputs
    from kpn_cli.experiment.runner import describe_splits, plan_run
    from kpn_cli.memory import size_of
    from kpn_cli.paper.claims import summary

    out = out or Path("results", file_name(config.name))
    threads = api.use_cores(jobs)
    cluster = None if scheduler is None else Scheduler(scheduler, wait or Scheduler.wait)
    inputs = for_run(read_inputs(config, data_dir, download=not dry_run))
    if dry_run:
        config, plan = inputs.config, plan_run(inputs, RunFolder(out), overwrite, threads.jobs)
        for name, variants in config.families.items():
            method = config.methods[variants[0]]
            ks = f": k = {', '.join(map(str, method.k or config.k))}" if method.uses_k else ""
            for variant in (
                variants if len(variants) <= 12 else [f"{name}, {len(variants):,} variants"]
            ):
                click.echo(f"{variant}{ks}")
        click.echo(f"Each at l = {', '.join(map(str, config.list_lengths))}")
        per_split = len(config.settings) * len(config.list_lengths)
        for state, splits in (("Already done", plan.done), ("To compute", plan.to_do)):
            which = f" ({describe_splits(splits)})" if splits else ""
            click.echo(f"{state}: {per_split * len(splits):,} settings{which}")
        for one in inputs.datasets if config.search else ():
            seconds, memory = search_cost(config, one, threads.jobs)
            time = f"{seconds:.0f} s" if seconds < 120 else f"{seconds / 60:,.0f} minutes"
            click.echo(
                f"Estimate: about {time} for each seed of {one.name} on {threads.jobs} core(s), "
                f"and {size_of(memory)}. The search starts from those settings."
            )
        if plan.to_remove:
            click.echo(f"To remove, with the report: {describe_splits(plan.to_remove)}")
    else:
        typed = _typed(click.get_current_context(), config)
        click.echo(summary(api.run_in_folder(inputs, out, threads, cluster, overwrite, typed)))
        click.echo(f"\nmetrics.csv and tables/ are in {out}")
        click.echo(f"For the report: kpn report {pasteable(out)}")
        if config.picks and len(config.datasets) == 1:
            click.echo(f"For a model to serve: kpn fit {pasteable(out)} --out model.kpn")
    if inputs.unavailable:
        raise all_of(["some datasets cannot be had, and are left out.", *inputs.unavailable])


def _typed(ctx: click.Context, config: "Config") -> dict[str, "Typed"]:
    """By dataset. Where and how the work was done, such as a cluster's address, is left out."""
    from kpn_cli.experiment.commands import Typed

    values = ctx.params | {"plugin": ctx.meta["plugins"]}

    def given(*names: str) -> list[str]:
        return [
            argument
            for name in names
            if ctx.get_parameter_source(name) is ParameterSource.COMMANDLINE
            for value in (values[name] if isinstance(values[name], tuple) else [values[name]])
            for argument in (f"--{name.replace('_', '-')}", str(value))
        ]

    first = values["config_name"]
    # A config that came through a pipe cannot be read again.
    if first.startswith(("/dev/", "/proc/")):
        first = "CONFIG"
    first, shared = "./" * first.startswith("-") + first, given("task", "data_dir", "plugin")
    run = [first, *given("dataset", "data", "read", "seed"), *shared, *given("out")]
    # The files come last among the datasets, in the order given.
    files = dict(zip(reversed(range(len(config.datasets))), reversed(values["data"]), strict=False))
    typed = {}
    for at, spec in enumerate(config.datasets):
        source = ["--dataset", spec.name] if values["dataset"] or len(config.datasets) > 1 else []
        source = ["--data", str(files[at]), *given("read")] if at in files else source
        typed[spec.name] = Typed([run], [first, *source, *shared])
    return typed
