"""Errors and notes in the words of the command line."""

from kpn_cli.errors import Argument, KpnError, Note, pasteable


def worded(part: object) -> str:
    match part:
        case KpnError() | Note():
            return "".join(map(worded, part.args))
        case Argument(name, value):
            option = f"--{name.replace('_', '-')}"
            return option if value is None else f"{option} {pasteable(str(value))}"
    return str(part)
