"""What cannot fit in memory is refused before it starts."""

import pytest
from running import write_config

from kpn_cli.experiment import capacity, memory

RECOMMEND = ["recommend", "small.yaml", "--method", "m", "--k", 2, "-l", 1]


@pytest.mark.parametrize(
    ("line", "folder", "files"),
    [
        ("0::/job/step", "job", ("memory.max", "memory.current", "inactive_file")),
        (
            "4:memory:/job",
            "memory",
            ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"),
        ),
    ],
)
def test_a_containers_limit_counts(tmp_path, monkeypatch, line, folder, files):
    (tmp_path / "own").write_text(f"9:pids:/\n{line}\n")
    (tmp_path / folder).mkdir()
    (tmp_path / folder / files[0]).write_text("5000\n")
    (tmp_path / folder / files[1]).write_text("3000\n")
    (tmp_path / folder / "memory.stat").write_text(f"anon 1\n{files[2]} 700\n")
    monkeypatch.setattr(memory, "_OWN_GROUPS", tmp_path / "own")
    monkeypatch.setattr(memory, "_GROUPS", tmp_path)
    assert memory.available_memory() == 2700


def test_the_neighbours_that_items_draw_count_in_recommend_too(kpn, shop, monkeypatch):
    monkeypatch.setattr(capacity, "available_memory", lambda: 600_000)
    method = {"select": "uniform", "orientation": "item"}
    write_config(methods={"m": method})
    kpn(*RECOMMEND)
    write_config(methods={"m": method | {"draw": 100}})
    assert "of memory" in kpn(*RECOMMEND, fails=True).stderr
