from pathlib import Path

import click

from kpn_cli.cli import options


@click.command(cls=options.Command)
@click.argument("model_paths", metavar="MODEL...", type=options.FILE, nargs=-1, required=True)
@click.option(
    "--host",
    default="127.0.0.1",
    show_default=True,
    help="Any address but a loopback one needs a token in KPN_TOKEN.",
)
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=8000,
    show_default=True,
    help="0 takes a free one.",
)
@options.plugin
def serve(model_paths: tuple[Path, ...], host: str, port: int) -> None:
    """Serve saved models over HTTP, with a page to try them. A replaced file is picked up."""
    from kpn_cli.server.running import serve

    serve(model_paths, host, port)
