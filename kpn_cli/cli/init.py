import click

from kpn_cli.config.builtin import builtin_names, builtin_text


@click.command(
    help="Print a built-in config to start from.\n\n"
    f"BUILTIN is one of: {', '.join(builtin_names())}. The default is quick."
)
@click.argument("builtin", default="quick")
def init(builtin: str) -> None:
    # A config is UTF-8, whatever the terminal's encoding is.
    click.echo(builtin_text(builtin).encode(), nl=False)
