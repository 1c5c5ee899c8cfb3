"""Streams that are not UTF-8, and commands that are pasted into a shell."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from running import KPN, PROJECT, finished, synthetic_rows, write_config, write_rows

from kpn_cli.errors import pasteable

NOT_UTF8 = {
    "ascii": {"PYTHONIOENCODING": "ascii"},
    "cp1252": {"PYTHONIOENCODING": "cp1252"},
    "C": {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"},
}


@pytest.mark.parametrize("variables", NOT_UTF8.values(), ids=NOT_UTF8)
def test_every_command_prints_to_any_stream_and_csv_stays_utf8(kpn, variables):
    def printed(*arguments, fails=False):
        keys = {"env": os.environ | variables, "encoding": "utf-8", "errors": "replace"}
        return finished([*KPN, *arguments], fails, **keys).stdout

    rows = [(user, f"茶{item}", rating, time) for user, item, rating, time in synthetic_rows()]
    write_rows("店.csv", rows)
    datasets = [{"name": "店", "path": "店.csv"}]
    methods = {"近": {"select": "nearest"}}
    write_config(datasets=datasets, methods=methods, k=[3], metrics=["ndcg"])
    assert "k = 3" in printed("run", "small.yaml", "--dry-run")
    assert "kpn report" in printed("run", "small.yaml", "--out", "出")
    assert "report.html" in printed("report", "出")
    printed("export", "出", "lists", "--out", "表")
    printed("inspect", "店.csv")
    printed("download", "店", fails=True)
    assert ",茶" in printed("recommend", "small.yaml", "--method", "近", "--k", 3, "-l", 1)
    assert printed("init", "paper") == (PROJECT / "configs/paper.yaml").read_text("utf-8")


def test_a_file_name_that_is_not_utf8_gives_no_traceback(shop):
    name = shutil.copy("shop.csv", os.fsdecode(b"th\xe9.csv"))
    result = subprocess.run([*KPN, "run", "small.yaml", "--data", name], capture_output=True)
    assert b"Traceback" not in result.stderr
    assert result.returncode == 0 or b"Rename it" in result.stderr


def test_init_writes_utf8_to_any_stream():
    script = (
        "from kpn_cli.config import builtin; builtin.builtin_text = lambda _: '\\xe9'\n"
        "from kpn_cli.cli import main; main(['init'])"
    )
    keys = {"env": os.environ | NOT_UTF8["cp1252"], "encoding": "utf-8"}
    assert finished([sys.executable, "-c", script], **keys).stdout == "é"


ARGUMENTS = ["EASE:l2=300", "time_format=%d/%m/%Y %H:%M", "C:\\my runs\\a", "a,b", "@a", "-a.b"]
ARGUMENTS += ["it's", "a&b;c|(d)", "$HOME", "a`b", 'say "hi"', "a b\\", "%PATH%", "{a}", "#", "é"]


@pytest.mark.parametrize("shell", ["sh", "bash", "pwsh"])
def test_a_shell_reads_back_what_was_printed(shell, tmp_path, monkeypatch):
    if not (program := shutil.which(shell)):
        pytest.skip(f"needs {shell}")
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", "win32" if shell == "pwsh" else "linux")
        patch.delenv("PROMPT", raising=False)
        line = " ".join(map(pasteable, [*ARGUMENTS, Path("-out")]))
    (tmp_path / "echo.py").write_text("import json, sys; print(json.dumps(sys.argv[1:]))")
    result = finished([program, "-c", f"{sys.executable} echo.py {line}"], cwd=tmp_path)
    assert json.loads(result.stdout) == [*ARGUMENTS, "./-out"]


@pytest.mark.parametrize(
    ("argument", "in_cmd", "in_powershell"),
    [
        ("results\\demo", "results\\demo", None),
        ("EASE:l2=300", "EASE:l2=300", None),
        ("C:\\Ann's runs", '"C:\\Ann\'s runs"', None),
        ("time_format=%d/%m/%Y %H:%M", '"time_format=%d/%m/%Y %H:%M"', None),
        ("%Y%m%d", '"%Y%m%d"', None),
        ("a&b", '"a&b"', None),
        ("it's $5", '"it\'s $5"', "'it''s $5'"),
        ('a"b', '"a""b"', "'a\"b'"),
        ("a b\\", '"a b\\\\"', "'a b\\'"),
        ("%PATH%", '"%"PATH"%"', "'%PATH%'"),
    ],
)
def test_windows_gets_one_form_where_both_shells_share_one(
    monkeypatch, argument, in_cmd, in_powershell
):
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", "win32")
        patch.setenv("PROMPT", "$P$G")
        printed = [pasteable(argument)]
        patch.delenv("PROMPT")
        printed.append(pasteable(argument))
    assert printed == [in_cmd, in_powershell or in_cmd]
