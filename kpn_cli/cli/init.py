import click


@click.command()
@click.argument("builtin", default="quick")
def init(builtin: str) -> None:
    """Print a built-in config to start from.

    BUILTIN is quick (the default), demo, paper, like-for-like or literal.
    """
    from kpn_cli.config.builtin import builtin_text

    # A config is UTF-8, whatever the terminal's encoding is.
    click.echo(builtin_text(builtin).encode(), nl=False)
