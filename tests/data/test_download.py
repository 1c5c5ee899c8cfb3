import gzip
import hashlib
import io
import threading
import zipfile
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pandas as pd
import pytest
from running import records

from kpn_cli.config.datasets import KNOWN_NAMES, DatasetSpec
from kpn_cli.data import download
from kpn_cli.data.known import KNOWN, read_reviews
from kpn_cli.data.load import load_dataset
from kpn_cli.errors import KpnError

# Twelve users rate eleven items each. Item 99 is rare, and without it user 50 has too few ratings.
PAIRS = [(u, i) for u in range(12) for i in range(11)] + [(50, i) for i in (*range(9), 99)]
TWEETS = "".join(f"{u}::{i:07}::{(u + i) % 11}::{1365029107 + i}\n" for u, i in PAIRS).encode()


def review(user, item, score, time, stray=""):
    return (
        f"product/productId: {item}\nreview/userId: {user}\nreview/profileName: Zoë\n{stray}"
        f"review/helpfulness: 1/1\nreview/score: {score}\nreview/time: {time}\n"
        "review/summary: review/score: 1.0\nreview/text: Good\x85 \r tea\n\n"
    ).encode("latin-1")


def zipped(members):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name, text in members.items():
            archive.writestr(name, text)
    return content.getvalue()


REVIEWS = gzip.compress(
    b"".join(review(f"U{u}", f"B{i}", "4.0", 1303862400) for u in range(10) for i in range(25))
)
HETREC = zipped(
    {"tags.dat": "x", "user_ratedmovies.dat": "userID\tmovieID\trating\n1\t2\t4.5\n1\t3\t2\n"}
)

CHECK_INS = {"train.txt": b"0 0 1 2\n1 1 2 3\n2 0 3\n", "test.txt": b"0 3\n1 0\n2 1\n"}
PLAYS = zipped(
    {
        "artists.dat": 'id\tname\turl\n5\t"Odd" Zoë\tx\n6\t"Unclosed\tx\n7\tUnplayed\tx\n',
        "user_artists.dat": "userID\tartistID\tweight\r\n2\t5\t9000\r\n2\t6\t1\r\n3\t5\t40\r\n",
        "user_friends.dat": "userID\tfriendID\r\n2\t3\r\n",
    }
)


def orders():
    """A purchase, its return, a guest's purchase, and one of an item whose code is a number."""
    lines = {
        "InvoiceNo": [1, "C2", 3, 4],
        "StockCode": ["10A", "10A", 30, 20],
        "Description": ["MUG", "MUG", None, "JUG"],
        "Quantity": [6, -6, 1, 2],
        "InvoiceDate": pd.date_range("2011-03-01 08:30", periods=4),
        "UnitPrice": [2.5, 2.5, 1, 4],
        "CustomerID": [11, 11, None, 12],
    }
    workbook = io.BytesIO()
    pd.DataFrame(lines).to_excel(workbook, index=False)
    return zipped({"Online Retail.xlsx": workbook.getvalue()})


@pytest.fixture
def server(monkeypatch):
    """Serves every known dataset's address on loopback. `faults` spoil the next requests."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            site.requests.append(self.path)
            fault = site.faults.pop(0) if site.faults else None
            body = site.files.get(self.path)
            if body is None or fault == "busy":
                self.send_error(503 if fault else 404)
                return
            if fault == "silent":
                stopping.wait(5)
                return
            self.send_response(200)
            if fault != "cut without a length":
                self.send_header("Content-Length", str(len(body)))
            if fault == "labelled as encoded":
                self.send_header("Content-Encoding", "gzip")
            self.end_headers()
            self.wfile.write(body[: len(body) // 2] if "cut" in str(fault) else body)

        def log_message(self, *_):
            pass

    stopping = threading.Event()
    site = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    site.url = f"http://127.0.0.1:{site.server_port}"
    site.requests, site.faults = [], []
    site.files = {"/MT/ratings.dat": TWEETS, "/AMZ/finefoods.txt.gz": REVIEWS}
    site.files[f"/ML/{KNOWN['ML'].file_name}"] = HETREC
    checks = {
        "MT": {"sha256": hashlib.sha256(TWEETS).hexdigest()},
        "ML": {"rows": 2},
        "AMZ": {"rows": 250},
        "gowalla": {"rows": 8, "test": ("test.txt", 3)},
        "lastfm": {"rows": 3},
        "online-retail": {"rows": 3},
    }
    for name, known in KNOWN.items():
        url = f"{site.url}/{name}/{known.file_name}"
        monkeypatch.setitem(KNOWN, name, replace(known, url=url, **checks.get(name, {})))
    monkeypatch.setattr(download, "RETRY_PAUSES", (0, 0))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    threading.Thread(target=site.serve_forever, args=(0.01,), daemon=True).start()
    yield site
    stopping.set()
    site.shutdown()
    site.server_close()


@pytest.fixture
def gowalla(server):
    server.files = {f"/gowalla/{name}": content for name, content in CHECK_INS.items()}
    return {f"data{path}": content for path, content in server.files.items()}


def stored():
    return {
        path.as_posix(): path.read_bytes() for path in Path("data").rglob("*") if path.is_file()
    }


def test_config_and_data_know_the_same_names():
    assert set(KNOWN_NAMES) == {*KNOWN, "synthetic"}
    for name, known in KNOWN.items():
        assert DatasetSpec(name=name).is_split == (len(known.parts) == 2)
    assert not DatasetSpec(name="gowalla", path="mine.csv").is_split


def test_the_default_is_the_papers_three_kept_as_original_files(kpn, server):
    output = kpn("download").stdout
    assert "before condensing: 142 ratings, 13 users, 12 items" in output
    assert "after condensing:  132 ratings, 12 users, 11 items" in output
    assert stored() == {f"data{path}": content for path, content in server.files.items()}
    assert kpn("download").stdout == output
    assert len(server.requests) == 3


@pytest.mark.parametrize("fault", ["busy", "cut", "silent"])
def test_a_passing_fault_is_retried(kpn, server, monkeypatch, fault):
    if fault == "silent":
        monkeypatch.setattr(download, "TIMEOUT_SECONDS", 0.5)
    server.faults = [fault]
    assert "Trying again" in kpn("download", "MT").stderr
    assert stored() == {"data/MT/ratings.dat": TWEETS}


@pytest.mark.parametrize("name", ["MT", "ML", "AMZ"])
@pytest.mark.parametrize(("fault", "attempts"), [("cut", 3), ("cut without a length", 1)])
def test_a_broken_download_leaves_nothing(kpn, server, name, fault, attempts):
    server.faults = [fault] * 5
    assert f"kpn download {name} --from" in kpn("download", name, fails=True).stderr
    assert (stored(), len(server.requests)) == ({}, attempts)


def test_a_gzip_file_labelled_as_encoded_is_kept_packed(kpn, server):
    server.faults = ["labelled as encoded"]
    kpn("download", "AMZ")
    assert list(stored().values()) == [REVIEWS]


def test_one_missing_dataset_does_not_stop_the_others(kpn, server):
    result = kpn("download", "ml-1m", "MT", fails=True)
    assert "404" in result.stderr and "Still missing: ml-1m" in result.stderr
    assert list(stored()) == ["data/MT/ratings.dat"]


def test_from_takes_a_path_or_an_address(kpn, server):
    Path("mine").write_bytes(TWEETS)
    server.files["/mirror"] = HETREC
    kpn("download", "MT", "--from", "mine")
    kpn("download", "ML", "--from", f"{server.url}/mirror")
    kpn("download", "MT", "--from", "data/MT/ratings.dat")
    assert (set(stored().values()), server.requests) == ({TWEETS, HETREC}, ["/mirror"])


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("MT", TWEETS[:-1], "SHA-256"),
        ("ML", b"<html>Sign in</html>", "not a .zip file"),
        ("ML", HETREC.replace(b"4.5", b"3.5"), "CRC"),
        ("ML", zipped({"other.dat": "x"}), "no member 'user_ratedmovies.dat'"),
        ("ML", zipped({"user_ratedmovies.dat": "1\t2\t3\n"}), "1 ratings, not 2"),
        ("AMZ", REVIEWS[:-8] + bytes(8), "CRC"),
        ("AMZ", gzip.compress(b"hello"), "no reviews"),
        ("AMZ", gzip.compress(review("U", "B", 1, 1).replace(b"/time", b"")), "no review/time"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_wrong_file_is_refused_and_the_good_copy_kept(kpn, server, name, content, message):
    kpn("download", name)
    before = stored()
    Path("mine").write_bytes(content)
    assert message in kpn("download", name, "--from", "mine", fails=True).stderr
    assert stored() == before


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["mt"], "Did you mean 'MT'?"),
        (["--from", "x"], "one dataset"),
        (["MT", "--from", "x"], "x does not exist"),
        (["MT", "--from", "http://"], "not a valid address"),
    ],
)
def test_mistakes_on_the_command_line(kpn, server, arguments, message):
    assert message in kpn("download", *arguments, fails=True).stderr


def test_a_damaged_copy_stops_a_run_and_download_replaces_it(kpn, server):
    assert load_dataset(DatasetSpec(name="MT"), Path("data")).source == "MT"
    Path("data/MT/ratings.dat").write_bytes(TWEETS[:100])
    with pytest.raises(KpnError, match="To replace it, delete it"):
        load_dataset(DatasetSpec(name="MT"), Path("data"))
    kpn("download", "MT")
    assert stored() == {"data/MT/ratings.dat": TWEETS}


def test_only_the_exact_known_dataset_has_a_source(server, tmp_path):
    def load(**keys):
        dataset = load_dataset(DatasetSpec(name="MT", **keys), tmp_path)
        return dataset.source, len(dataset.ratings)

    assert load(min_user_ratings=10) == ("MT", 132)
    assert load(min_user_ratings=1) == (None, 141)
    assert load(path=tmp_path / "MT" / "ratings.dat") == (None, 142)


def test_gowalla_runs_on_its_given_split(kpn, gowalla):
    Path("lists.csv").write_text("user,rank,item\n0,1,3\n1,1,0\n2,1,2\n")
    Path("own.yaml").write_text(
        "{datasets: [gowalla], list_lengths: 1, metrics: [precision], "
        "methods: {other: {lists: lists.csv}}}"
    )
    kpn("run", "own.yaml", "--out", "run")
    assert float(records(Path("run/metrics.csv"))[0]["value"]) == pytest.approx(2 / 3)
    assert stored() == gowalla
    assert "test part:     3 ratings, 3 users, 3 items" in kpn("download", "gowalla").stdout


def test_only_the_damaged_part_of_gowalla_is_fetched_again(kpn, server, gowalla):
    kpn("download", "gowalla")
    Path("data/gowalla/test.txt").write_bytes(CHECK_INS["test.txt"][:8])
    with pytest.raises(KpnError, match=r"2 ratings, not 3\. To replace it, delete it"):
        load_dataset(DatasetSpec(name="gowalla"), Path("data"))
    kpn("download", "gowalla")
    assert (stored(), server.requests[2:]) == (gowalla, ["/gowalla/test.txt"])


def test_a_dry_run_does_not_fetch_a_missing_test_part(kpn, server, gowalla):
    kpn("download", "gowalla")
    Path("data/gowalla/test.txt").unlink()
    kpn("run", "quick", "--dataset", "gowalla", "--dry-run")
    assert (list(stored()), len(server.requests)) == (["data/gowalla/train.txt"], 2)


def test_gowalla_comes_from_a_folder_as_the_failure_advises(kpn, server, gowalla):
    server.faults = ["busy"] * 3
    advice = kpn("download", "gowalla", fails=True).stderr
    assert all(f"{server.url}/gowalla/{name}" in advice for name in CHECK_INS)
    for name, content in CHECK_INS.items():
        Path(name).write_bytes(content)
    assert "the folder" in kpn("download", "gowalla", "--from", "train.txt", fails=True).stderr
    kpn(*advice.partition("then run: kpn ")[2].split())
    assert (stored(), len(server.requests)) == (gowalla, 3)
    kpn("download", "gowalla", "--from", f"{server.url}/gowalla/")
    assert server.requests[3:] == list(server.files)


def test_lastfm_ignores_play_counts_and_names_the_artists(server, tmp_path):
    server.files["/lastfm/hetrec2011-lastfm-2k.zip"] = PLAYS
    dataset = load_dataset(DatasetSpec(name="lastfm"), tmp_path)
    assert (dataset.prepared.values.tolist(), dataset.notes) == ([1, 1, 1], ())
    assert dataset.item_names == {"5": '"Odd" Zoë', "6": '"Unclosed'}
    (tmp_path / "own.csv").write_text("id,name\n5,Five\n6,Six\n")
    renamed = DatasetSpec(name="lastfm", items={"path": tmp_path / "own.csv"})
    assert load_dataset(renamed, tmp_path).item_names == {"5": "Five", "6": "Six"}


def test_online_retail_drops_guests_and_counts_each_pair_as_one(server, tmp_path):
    server.files["/online-retail/online+retail.zip"] = orders()
    dataset = load_dataset(DatasetSpec(name="online-retail"), tmp_path)
    ratings = dataset.prepared
    assert (ratings.user_ids, ratings.values.tolist()) == (["11", "12"], [1, 1])
    assert ratings.times.astype("M8[D]").astype(str).tolist() == ["2011-03-02", "2011-03-04"]
    assert dataset.item_names == {"10A": "MUG", "20": "JUG"}
    assert dataset.notes[0].startswith("1 dropped as missing a value")


def test_reviews_with_a_stray_line_and_a_repeat(tmp_path):
    path = tmp_path / "reviews.gz"
    reviews = review("U", "B", "2.0", 1303862500, "88 years old\n") + review(
        "U", "B", 5, 1303862400
    )
    path.write_bytes(gzip.compress(reviews))
    reading = read_reviews(path, "reviews")
    assert (len(reading.ratings), reading.ratings.merged().values.tolist()) == (2, [2.0])


def test_real_movietweetings(kpn, movietweetings):
    result = kpn("download", "MT", "--from", movietweetings)
    assert "50,000 ratings, 10,455 users, 7,505 items" in result.stdout
    assert "15,488 ratings, 893 users, 839 items" in result.stdout


def test_real_records_of_the_other_two_formats(shared, tmp_path):
    samples = shared / "data/format-samples"
    path = tmp_path / "sample"
    path.write_bytes(gzip.compress((samples / "finefoods.txt").read_bytes()))
    assert len(replace(KNOWN["AMZ"], rows=None).read(path, "sample").ratings) == 154
    member = "user_ratedmovies.dat"
    path.write_bytes(zipped({member: (samples / member).read_bytes()}))
    assert len(replace(KNOWN["ML"], rows=None).read(path, "sample").ratings) == 2000
