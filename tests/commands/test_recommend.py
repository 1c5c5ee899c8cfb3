import errno
import os
import stat
import subprocess
from collections import Counter, defaultdict
from pathlib import Path

import pytest
from running import ALL_KINDS, KPN, finished, records, started, write_config, write_rows

# Under Jaccard, u's neighbours are v, with 2/4, and w, with 1/5; z has none.
TINY = [
    *[("u", item, 1) for item in "abc"],
    *[("v", "a", 1), ("v", "b", 1), ("v", "x", 4)],
    *[("w", "a", 1), ("w", "x", 1), ("w", "y", 5)],
    ("z", "q", 1),
]


def recommend(*arguments):
    """The command, with usual values for the options that are not among the arguments."""
    usual = {"--method": "k-NN", "--k": 8, "-l": 5}
    rest = [part for pair in usual.items() if pair[0] not in arguments for part in pair]
    return ["recommend", "small.yaml", *rest, *arguments]


@pytest.fixture
def tiny(kpn):
    write_rows("shop.csv", TINY)
    write_config(model={"similarity": "jaccard"})


def lists_in(source):
    lists = defaultdict(list)
    for row in records(source):
        lists[row["user"]].append(row["item"])
        assert int(row["rank"]) == len(lists[row["user"]])
    return dict(lists)


def test_scores_worked_on_paper(kpn, tiny):
    result = kpn(*recommend("--user", "u"))
    assert result.stdout == "user,rank,item,score\nu,1,x,2.2\nu,2,y,1\n"
    assert "1 got a list shorter than 5 and 0 got none" in result.stderr
    assert kpn(*recommend("--user", "u", "--k", 1)).stdout.endswith("score\nu,1,x,2\n")


def test_k_and_l_beyond_the_data(kpn, tiny):
    write_config(methods=ALL_KINDS)
    for method in ALL_KINDS:
        found = kpn(*recommend("--method", method, "--k", 10**9, "-l", 10**9, "--user", "u"))
        assert {"x"} <= set(lists_in(found.stdout)["u"]) <= {"x", "y", "q"}


def test_users_without_a_list_are_counted(kpn, tiny):
    result = kpn(*recommend("-l", 2))
    assert lists_in(result.stdout).keys() == {"u", "v", "w"}
    assert "Of 4 users, 0 got a list shorter than 2 and 1 got none" in result.stderr


def test_the_fallback_fills_lists_and_serves_unknown_users(kpn, tiny):
    users = ["--user", "z", "--user", "new", "--user", "u", "--user", "z"]
    rows = records(kpn(*recommend("-l", 3, *users, "--fallback", "popular")).stdout)
    assert [row["user"] for row in rows] == ["z"] * 3 + ["new"] * 3 + ["u"] * 3
    for first in (0, 3):
        assert rows[first]["item"] == "a"
        assert {row["item"] for row in rows[first + 1 : first + 3]} == {"b", "x"}
    assert {(row["score"], row["source"]) for row in rows[:6]} == {("", "popular")}
    assert [(row["item"], row["score"], row["source"]) for row in rows[6:]] == [
        ("x", "2.2", "k-NN"),
        ("y", "1", "k-NN"),
        ("q", "", "popular"),
    ]


def test_an_unknown_user_is_never_passed_over_in_silence(kpn, tiny):
    assert "has no user 'new'" in kpn(*recommend("--user", "new"), fails=True).stderr
    result = kpn(*recommend("--user", "new", "--user", "u"))
    assert lists_in(result.stdout).keys() == {"u"}
    assert "1 user(s), such as 'new', have no ratings" in result.stderr
    alone = kpn(*recommend("--user", "new", "-l", 1, "--fallback", "popular"))
    assert lists_in(alone.stdout) == {"new": ["a"]}


def test_a_user_who_was_condensed_away_gets_nothing_that_they_rated(kpn, tiny):
    write_rows("shop.csv", [*TINY, ("rare", "a", 1)])
    write_config(datasets=[{"name": "shop", "path": "shop.csv", "min_user_ratings": 2}])
    assert "no user 'rare' after condensing" in kpn(*recommend("--user", "rare"), fails=True).stderr
    lists = lists_in(kpn(*recommend("--fallback", "popular")).stdout)
    assert set(lists["rare"]) == {"b", "c", "x", "y"}
    assert lists["z"][0] == "a"


@pytest.mark.parametrize("method", ALL_KINDS)
def test_exclusions_are_removed_before_the_cut(kpn, shop, method):
    write_config(methods=ALL_KINDS)
    command = recommend("--method", method)
    whole = lists_in(kpn(*recommend("--method", method, "-l", 120)).stdout)
    rated = {row[:2] for row in shop}
    assert not rated & {(user, item) for user in whole for item in whole[user]}

    common = [item for item, _ in Counter(top[0] for top in whole.values()).most_common(3)]
    Path("items.txt").write_text("\n".join([*common, "unheard-of"]))
    result = kpn(*command, "--exclude", "items.txt")
    assert "1 of 4 exclusions name an item without ratings" in result.stderr
    assert lists_in(result.stdout) == {
        user: [item for item in top if item not in common][:5] for user, top in whole.items()
    }

    kpn(*command, "--out", "yesterday.csv")
    assert lists_in(Path("yesterday.csv")) == {user: top[:5] for user, top in whole.items()}
    today = lists_in(kpn(*command, "--exclude", "yesterday.csv").stdout)
    assert today == {user: top[5:10] for user, top in whole.items() if top[5:]}


def test_the_fallback_respects_exclusions(kpn, tiny):
    write_rows("seen.csv", [("new", "a"), ("u", "q"), ("u", "x")])
    command = [*recommend("--user", "new", "--user", "u", "--fallback", "popular", "--exclude")]
    lists = lists_in(kpn(*command, "seen.csv").stdout)
    assert (set(lists["new"]), lists["u"]) == (set("bcxyq"), ["y"])
    Path("all.txt").write_text("\n".join("abcxyq"))
    assert kpn(*command, "all.txt").stdout == "user,rank,item,score,source\n"


def test_a_users_list_depends_on_the_seed_alone(kpn, shop):
    command = [*recommend("--method", "E")]
    everyone = lists_in(kpn(*command, "--jobs", 2).stdout)
    assert lists_in(kpn(*command, "--user", "u77").stdout) == {"u77": everyone["u77"]}
    write_config(seeds=[3, 4])
    other = lists_in(kpn(*command).stdout)
    assert other != everyone
    assert other == lists_in(kpn(*command, "--seed", 3, "--jobs", 1).stdout)


def test_both_parts_of_a_given_split_are_trained_on(kpn, shop):
    whole = kpn(*recommend()).stdout
    write_rows("a.csv", shop[::2])
    write_rows("b.csv", shop[1::2])
    write_config(datasets=[{"name": "shop", "train": "a.csv", "test": "b.csv"}])
    assert kpn(*recommend()).stdout == whole


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--method", "knn"], "Did you mean 'k-NN'?"),
        (["--k", 0], "k must be a whole number"),
        (["-l", -1], "l must be a whole number"),
        (["--exclude", "absent.csv"], "absent.csv"),
        (["--data", "absent.csv"], "absent.csv"),
        (["--data", "shop.csv", "--dataset", "synthetic"], "trained on one dataset"),
        (["--out", "./shop.csv"], "would replace the input shop.csv"),
        (["--out", "small.yaml"], "would replace the input small.yaml"),
        (["--exclude", "lists.csv"], "would replace the input lists.csv"),
    ],
)
def test_a_mistake_leaves_the_old_file(kpn, tiny, arguments, message):
    Path("lists.csv").write_text("old")
    out = [] if "--out" in arguments else ["--out", "lists.csv"]
    assert message in kpn(*recommend(*out, *arguments), fails=True).stderr
    assert Path("lists.csv").read_text() == "old"


def test_no_list_for_anyone_is_an_error_even_with_a_fallback(kpn, shop):
    write_rows("shop.csv", [row[:2] for row in shop])
    write_config(model={"similarity": "pearson"})
    message = kpn(*recommend("--fallback", "popular"), fails=True).stderr
    assert "Use `similarity: cosine`" in message


def test_out_is_replaced_atomically(kpn, tiny, monkeypatch):
    target = Path("served/lists.csv")
    target.parent.mkdir()
    target.write_text("old")
    target.chmod(0o640)
    Path("link.csv").symlink_to(target)

    def full(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full)
        assert "lists.csv: No space" in kpn(*recommend("--out", "link.csv"), fails=True).stderr
    assert target.read_text() == "old"

    with target.open() as reader:
        assert kpn(*recommend("--out", "link.csv")).stdout == ""
        assert reader.read() == "old"
    assert target.read_text() == kpn(*recommend()).stdout
    assert stat.S_IMODE(target.stat().st_mode) == 0o640
    assert Path("link.csv").is_symlink()
    assert list(target.parent.iterdir()) == [target]


def test_out_may_be_a_pipe_or_standard_output(kpn, tiny):
    expected = kpn(*recommend()).stdout
    assert kpn(*recommend("--out", "-")).stdout == expected

    os.mkfifo("pipe")
    with os.fdopen(os.open("pipe", os.O_RDONLY | os.O_NONBLOCK)) as reader:
        kpn(*recommend("--out", "pipe"))
        assert reader.read() == expected

    Path("log").write_text("earlier\n")
    with Path("log").open("a") as log:
        finished([*KPN, *recommend("--out", "/dev/stdout")], stdout=log)
    assert Path("log").read_text() == f"earlier\n{expected}"


def test_a_reader_that_stops_early_gets_no_traceback(shop):
    command = [*KPN, *recommend("-l", 100, "--fallback", "popular")]
    with started(command, stderr=subprocess.PIPE) as process:
        assert process.stdout.readline() == "user,rank,item,score,source\n"
        process.stdout.close()
        messages = process.stderr.read()
        assert process.wait() == 1
    assert "Error" not in messages
    assert "pipe" not in messages
