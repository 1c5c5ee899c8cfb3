"""What cannot fit in memory is refused before it starts."""

import pytest
from running import write_config

from kpn_cli import memory

RECOMMEND = ["recommend", "small.yaml", "--method", "m", "--k", 2, "-l", 1]


@pytest.mark.parametrize(
    ("line", "folder", "files"),
    [
        ("0::/job/step", "job", ("memory.max", "memory.current", "")),
        (
            "4:memory:/job",
            "memory",
            ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_"),
        ),
    ],
)
def test_a_containers_limit_counts_and_its_file_cache_is_available(
    tmp_path, monkeypatch, line, folder, files
):
    (tmp_path / "own").write_text(f"9:pids:/\n{line}\n")
    (tmp_path / folder).mkdir()
    (tmp_path / folder / files[0]).write_text("5000\n")
    (tmp_path / folder / files[1]).write_text("3000\n")
    # Version 1 has each statistic twice: for the group alone, and with its subgroups.
    stats = {"file": 2900, "shmem": 300, "active_file": 1, "inactive_file": 2}
    stats |= {f"{files[2]}active_file": 1900, f"{files[2]}inactive_file": 700}
    (tmp_path / folder / "memory.stat").write_text("".join(f"{k} {v}\n" for k, v in stats.items()))
    monkeypatch.setattr(memory, "_OWN_GROUPS", tmp_path / "own")
    monkeypatch.setattr(memory, "_GROUPS", tmp_path)
    assert memory.available_memory() == 5000 - 3000 + 1900 + 700


def test_the_neighbours_that_items_draw_count_in_recommend_too(kpn, shop, monkeypatch):
    monkeypatch.setattr(memory, "available_memory", lambda: 600_000)
    method = {"select": "uniform", "orientation": "item"}
    write_config(methods={"m": method})
    kpn(*RECOMMEND)
    write_config(methods={"m": method | {"draw": 100}})
    assert "of memory" in kpn(*RECOMMEND, fails=True).stderr
