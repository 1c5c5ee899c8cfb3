from pathlib import Path

import click

from kpn_cli.cli import options
from kpn_cli.errors import KpnError


@click.command(cls=options.Command)
@click.argument("run_dir", type=options.FOLDER, required=False)
@options.plugin
def report(run_dir: Path | None) -> None:
    """Write a run's report.html, figures and tables, and print its answer.

    Without RUN_DIR, it takes every run directly under results/.
    """
    found = sorted(file.parent for file in Path("results").glob("*/manifest.json"))
    if not run_dir and not found:
        raise KpnError("results/ holds no run. Name a run's folder, or start with: kpn run demo")

    from kpn_cli.paper.sections import add_paper
    from kpn_cli.report.build import write_report

    problems = []
    for path in [run_dir] if run_dir else found:
        try:
            text = write_report(path, add_paper)
            click.echo(f"{text}\n\nThe report is {path / 'report.html'}\n")
        except KpnError as error:
            problems.append(str(error))
    if problems:
        raise KpnError("\n".join(problems))
