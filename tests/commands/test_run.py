"""The options of `kpn run`, and `kpn init`."""

import http.server
import shlex
import shutil
import subprocess
import threading
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest
from running import KPN, PROJECT, contents, finished, metric_values, write_config, write_rows

from kpn_cli.config.load import load_config
from kpn_cli.data.known import KNOWN
from kpn_cli.data.load import load_dataset
from kpn_cli.experiment.capacity import disk_needed


@pytest.fixture
def requests(monkeypatch):
    """Moves every known dataset to a loopback server that has none. Lists what it was asked."""
    asked = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_error(404)

        def log_message(self, *arguments):
            pass

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        for name, known in KNOWN.items():
            url = f"http://127.0.0.1:{server.server_port}/{name}"
            monkeypatch.setitem(KNOWN, name, replace(known, url=url))
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield asked
        server.shutdown()


def test_the_folder_and_dataset_are_named_after_their_files(kpn, shop):
    shutil.copy("shop.csv", "my log.csv")
    result = kpn("run", "small.yaml", "--data", "my log.csv", "--seed", 4)
    assert {key[:2] for key in metric_values("results/small")} == {("my log", "4")}
    assert "k-NN" in result.stdout
    assert "my log, seed 4:" in result.stderr


def test_paths_are_relative_to_the_config(kpn, shop, monkeypatch):
    Path("elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    kpn("run", "../small.yaml")
    assert metric_values("results/small")


def test_a_config_can_come_through_a_pipe(shop):
    command = [*KPN, "run", "/dev/stdin", "--dry-run"]
    assert "To compute: 12 " in finished(command, input=Path("small.yaml").read_text()).stdout


@pytest.mark.parametrize("out", ["two words", "it's $HOME; `x`", "-dash"])
def test_the_printed_command_is_safe_to_paste(kpn, shop, out):
    printed = kpn("run", "small.yaml", f"--out={out}").stdout.splitlines()[-1]
    arguments = printed.removeprefix("For the report: kpn report ")
    seen = subprocess.check_output(["sh", "-c", f"printf '%s\\n' {arguments}"], text=True)
    assert Path(seen.removesuffix("\n")) == Path(out)
    assert not seen.startswith("-")


def test_a_dry_run_counts_and_writes_nothing(kpn, shop):
    printed = kpn("run", "small.yaml", "--dry-run").stdout
    assert "Exp: k = 3, 8\nEach at l = 2, 5\n" in printed
    assert "Already done: 0 settings\nTo compute: 12 settings (shop, seed 0)\n" in printed
    assert not Path("results").exists()

    kpn("run", "small.yaml")
    before, seeds = contents("results"), ["--seed", 0, "--seed", 1, "--seed", 2]
    printed = kpn("run", "small.yaml", "--dry-run", *seeds).stdout
    assert "done: 12 settings (shop, seed 0)\nTo compute: 24 settings (shop, seed 1, 2)" in printed
    printed = kpn("run", "small.yaml", "--dry-run", "--overwrite", *seeds).stdout
    assert "done: 0 settings\nTo compute: 36 settings" in printed
    assert contents("results") == before


def test_a_dry_run_of_the_paper_downloads_nothing(kpn, requests, tmp_path):
    assert "To compute: 3,549 settings" in kpn("run", "paper", "--dry-run").stdout
    assert "To compute: 1,183 settings" in kpn("run", "demo", "--dry-run").stdout
    assert not requests
    assert not list(tmp_path.iterdir())


def test_an_unavailable_dataset_does_not_stop_the_others(kpn, shop, requests):
    write_config(datasets=["MT", {"name": "shop", "path": "shop.csv"}])
    result = kpn("run", "small.yaml", "--data-dir", "my data", fails=True)
    assert requests == ["/MT"]
    assert {key[0] for key in metric_values("results/small")} == {"shop"}
    assert "k-NN" in result.stdout
    advice = shlex.split(result.stderr[result.stderr.index("kpn download") :].splitlines()[0])
    assert advice[:6] == ["kpn", "download", "MT", "--data-dir", "my data", "--from"]


def test_with_no_dataset_to_be_had_each_is_named(kpn, requests):
    message = kpn("run", "paper", fails=True).stderr
    assert all(f"kpn download {name}" in message for name in ("ML", "MT", "AMZ"))
    assert not Path("results").exists()


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"metrics": ["ndgc"]}, "'ndgc' is no metric. Did you mean 'ndcg'?"),
        ({"tune": {"metric": "x"}, "split": {"validation_fraction": 0.1}}, "tune.metric: 'x'"),
        ({"tune": {"metric": "overlap"}, "split": {"validation_fraction": 0.1}}, "cannot tune"),
        ({"datasets": ["MT", {"name": "a", "path": "absent.csv"}]}, "absent.csv"),
        ({"datasets": ["MT", {"name": "a", "path": "empty.csv"}]}, "empty.csv is empty"),
        ({"datasets": ["MT", {"name": "a", "path": "word.csv"}]}, "line 2402"),
        ({"datasets": ["MT", {"name": "a", "path": "endless.csv"}]}, "'inf'"),
        (
            {"datasets": ["MT", {"name": "a", "path": "shop.csv", "min_user_ratings": 999}]},
            "min_user_ratings is 999",
        ),
        (
            {
                "datasets": [{"name": "a", "train": "shop.csv", "test": "shop.csv"}],
                "methods": {"theirs": {"lists": "absent.csv"}},
            },
            "absent.csv",
        ),
    ],
)
def test_bad_input_is_found_before_any_work(kpn, shop, requests, keys, message):
    Path("empty.csv").touch()
    write_rows("word.csv", [*shop, ("u", "i", "five", shop[0][3])])
    write_rows("endless.csv", [*shop, ("u", "i", "inf", shop[0][3])])
    write_config(**{"datasets": ["MT"]} | keys)
    for extra in ([], ["--dry-run"]):
        assert message in kpn("run", "small.yaml", *extra, fails=True).stderr
    assert not requests
    assert not Path("results").exists()


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        (
            {"datasets": [{"name": "a", "train": "shop.csv", "test": "shop.csv"}]},
            "2,400 are also in the training part",
        ),
        ({"relevant": 6}, "no test rating is relevant"),
        ({"split": {"test_fraction": 0.0001}}, "holds out no rating"),
        ({"split": {"test_fraction": 0.9999}}, "none of the 2,400 test ratings"),
        ({"model": {"min_overlap": 500}}, "makes no list for anyone"),
        ({"methods": {"far": {"select": "furthest"}}}, "Use `weights: shifted`"),
    ],
)
def test_a_run_that_can_give_no_result_says_why(kpn, shop, keys, message):
    assert message in kpn("run", write_config(**keys), fails=True).stderr
    assert not Path("results/small/metrics.csv").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["papr"], "Did you mean 'paper'?"),
        (["shop.csv"], "Give ratings with --data"),
        (["small.yaml", "--dataset", "shpo"], "Did you mean 'shop'?"),
        (["small.yaml", "--dataset", "shop.csv"], "Give a file with --data"),
        (["small.yaml", "--seed", "-1"], "small.yaml: seeds: -1"),
        (["small.yaml", "--seed", "1", "--seed", "1"], "1 is listed more than once"),
        (["small.yaml", "--jobs", "0"], "--jobs"),
        (["small.yaml", "--read", "user=a"], "--read describes the file after --data"),
        (["small.yaml", "--out", "shop.csv"], "is a file"),
        (["small.yaml", "--out", "shop.csv/run"], "Not a directory"),
    ],
)
def test_bad_arguments(kpn, shop, arguments, message):
    assert message in kpn("run", *arguments, fails=True).stderr


def test_a_grid_that_no_machine_can_hold_is_refused(kpn, shop):
    write_config(k=list(range(1, 1001)), list_lengths=list(range(1, 1001)), seeds=[*range(2000)])
    for extra in ([], ["--dry-run"]):
        assert "GB of memory" in kpn("run", "small.yaml", *extra, fails=True).stderr


def test_too_little_memory_is_refused_with_the_estimate(kpn, shop, monkeypatch):
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=100_000))
    assert "MB of memory, and 0.1 MB is available" in kpn("run", "small.yaml", fails=True).stderr


def test_the_disk_estimate_is_near_and_counts_only_new_splits(kpn, shop, monkeypatch):
    config = load_config("small.yaml")
    estimate = disk_needed(config, load_dataset(config.datasets[0], Path("data")))
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=1.5 * estimate))
    two = ["--seed", 0, "--seed", 1]
    assert "MB on disk" in kpn("run", "small.yaml", *two, fails=True).stderr
    kpn("run", "small.yaml")
    assert 0.9 < estimate / sum(map(len, contents("results").values())) < 1.5
    kpn("run", "small.yaml", *two)


@pytest.mark.parametrize("name", ["quick", "demo", "paper", "like-for-like", "literal"])
def test_init_prints_a_config_with_its_comments(kpn, name):
    printed = kpn("init", name).stdout
    assert printed == (PROJECT / "configs" / f"{name}.yaml").read_text()
    assert name in kpn("init", "--help").stdout
    # As Windows PowerShell saves it.
    Path("mine.yaml").write_text(printed.replace("\n", "\r\n"), "utf-16")
    assert load_config("mine.yaml") == load_config(name)


def test_init_defaults_to_quick(kpn):
    assert kpn("init").stdout == kpn("init", "quick").stdout
    assert "Did you mean 'quick'?" in kpn("init", "quik", fails=True).stderr
