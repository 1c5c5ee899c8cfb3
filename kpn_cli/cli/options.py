"""Options that several commands take."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from kpn_cli.cli import reading
from kpn_cli.config.builtin import TASKS
from kpn_cli.errors import KpnError
from kpn_cli.files import expanded

if TYPE_CHECKING:
    from kpn_cli.config.experiment import Config


class _Path(click.Path):
    """A shell leaves the ~ of --out=~/x as it is."""

    def convert(self, value: Any, param: Any, ctx: Any) -> Any:
        return super().convert(expanded(value), param, ctx)


FILE = _Path(dir_okay=False, path_type=Path)
FOLDER = _Path(file_okay=False, path_type=Path)
DATA = _Path(path_type=Path)

read = reading.read
data_dir = click.option(
    "--data-dir", type=FOLDER, default="data", show_default=True, help="Where downloads are kept."
)
task = click.option(
    "--task",
    type=click.Choice(TASKS),
    help="What the lists are for.  [default: the config's, or new]",
)
jobs = click.option(
    "--jobs", type=click.IntRange(1, 1024), metavar="N", help="Cores to use.  [default: all]"
)


def _note_plugins(ctx: click.Context, _: click.Parameter, files: Sequence[Path]) -> None:
    ctx.meta["plugins"] = files


plugin = click.option(
    "--plugin",
    type=FILE,
    multiple=True,
    expose_value=False,
    callback=_note_plugins,
    help="A Python file that registers a model, distribution or metric. Can be repeated.",
)


class Command(click.Command):
    """Refuses an option that is given twice, of which click would keep the last in silence."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        _, _, given = self.make_parser(ctx).parse_args(list(args))
        for option, times in Counter(given).items():
            single = isinstance(option, click.Option) and not (option.multiple or option.is_flag)
            if single and times > 1:
                raise click.UsageError(f"{option.opts[0]} is given {times} times. Keep one.", ctx)
        return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        if "plugins" in ctx.meta:
            from kpn_cli import plugins

            plugins.load_installed()
            for file in ctx.meta["plugins"]:
                plugins.load_file(file)
        return super().invoke(ctx)


def config_from(
    source: Any,
    names: Sequence[str],
    data: Sequence[Path],
    read: Sequence[str],
    seeds: Sequence[int],
    task: str | None,
    to_fit: bool = False,
) -> "Config":
    """The config, with what `--dataset`, `--data`, `--read`, `--seed` and `--task` replace.

    The `data` files are a dataset each or, `to_fit` a model, all one.
    """
    from kpn_cli.config.load import load_config

    if read and not data:
        raise KpnError("--read describes the file after --data. In a config, use a dataset's keys.")
    files = [reading.file_spec(path, read) for path in data]
    if to_fit and len(files) > 1:
        files = [files[0].model_copy(update={"path": tuple(data)})]
    return load_config(source, [*names, *files], seeds, not to_fit, task)
