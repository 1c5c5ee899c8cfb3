"""Standard output takes all that is written to it, or fails."""

import subprocess
import sys

import pytest

PAST_A_SIZE_LIMIT = """
import resource
from kpn_cli.files import output
resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
with output(None) as file:
    file.write(bytes(2000))
"""


def test_unbuffered_output_is_not_cut_short_silently(tmp_path):
    pytest.importorskip("resource")
    with (tmp_path / "out").open("wb") as file:
        command = [sys.executable, "-u", "-c", PAST_A_SIZE_LIMIT]
        done = subprocess.run(command, stdout=file, stderr=subprocess.PIPE, check=False)
    assert done.returncode == 1
    assert b"File too large" in done.stderr
