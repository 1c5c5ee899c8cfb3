"""The names that help texts list."""

import re

import pytest
from running import PROJECT

from kpn_cli.data.known import KNOWN

CONFIGS = {file.stem for file in (PROJECT / "configs").glob("*.yaml")}


@pytest.mark.parametrize(
    ("command", "names"), [("run", CONFIGS), ("init", CONFIGS), ("download", set(KNOWN))]
)
def test_help_lists_the_names_that_exist(kpn, command, names):
    # A line may break after a hyphen.
    text = re.sub(r"-\n +", "-", kpn(command, "--help").stdout)
    listed = re.search(r"(?:one of|built-in):([^.]+)\.", text)[1]
    assert {name.strip() for name in listed.split(",")} == names
