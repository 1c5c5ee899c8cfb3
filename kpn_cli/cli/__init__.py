"""The `kpn` command. Each subcommand parses, calls and prints; heavy imports wait until then."""

import atexit
import codecs
import errno
import gc
import io
import logging
import os
import signal
import sys
from typing import Any

import click

from kpn_cli import __version__
from kpn_cli.cli.download import download
from kpn_cli.cli.export import export
from kpn_cli.cli.fit import fit
from kpn_cli.cli.init import init
from kpn_cli.cli.inspect import inspect
from kpn_cli.cli.recommend import recommend
from kpn_cli.cli.report import report
from kpn_cli.cli.run import run
from kpn_cli.cli.serve import serve
from kpn_cli.cli.similar import similar
from kpn_cli.cli.wording import worded
from kpn_cli.errors import KpnError


class _StandardError(logging.Handler):
    """Prints the package's messages above any progress bar."""

    def emit(self, record: logging.LogRecord) -> None:
        from tqdm import tqdm

        tqdm.write(record.getMessage() if record.args else worded(record.msg), file=sys.stderr)


def _unprintable(error: Any) -> tuple[str | bytes, int]:
    """A file name's own bytes where they could not be decoded, and otherwise an escape."""
    try:
        return codecs.lookup_error("surrogateescape")(error)
    except UnicodeError:
        return codecs.backslashreplace_errors(error)


class _Commands(click.Group):
    def main(self, *arguments: Any, **keys: Any) -> Any:
        codecs.register_error("kpn", _unprintable)
        for stream in (sys.stdout, sys.stderr):
            if isinstance(stream, io.TextIOWrapper):
                stream.reconfigure(errors="kpn")
        return super().main(*arguments, **keys)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except KpnError as error:
            raise click.ClickException(worded(error)) from error
        except MemoryError as error:
            raise click.ClickException(f"Out of memory. {error}") from error
        except UnicodeEncodeError as error:
            line = error.object[: error.end].rpartition("\n")[2].strip()
            problem = f"a name is not {error.encoding} text, at the end of {line[-60:]!a}."
            raise click.ClickException(f"{problem} Rename it.") from error
        except KeyboardInterrupt:
            click.echo("\nStopped. Finished work is kept.", err=True)
            # Ending by the signal waits for no thread, and stops a shell's loop too.
            signal.signal(signal.SIGINT, signal.SIG_DFL)
            signal.raise_signal(signal.SIGINT)
        except BrokenPipeError:
            raise
        except OSError as error:
            raise click.ClickException(_describe(error)) from error


def _describe(error: OSError) -> str:
    message = f"{error.filename}: " if error.filename else ""
    message += f"{error.strerror or error}."
    if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        message += " Finished work is kept: make room and run the same command again."
    return message


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="kpn")
def main() -> None:
    """Run experiments with neighbourhood recommenders. Start with: kpn run demo"""
    # kpn calls BLAS from its own threads, and idle ones of BLAS would spin on their cores.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Imports make many objects that live to the end, and searching them for cycles is wasted.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    log = logging.getLogger("kpn_cli")
    log.handlers = [_StandardError()]
    log.setLevel(logging.INFO)


for command in (download, run, report, init, inspect, fit, recommend, similar, serve, export):
    main.add_command(command)
