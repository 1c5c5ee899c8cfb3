import gzip
import hashlib
import io
import threading
import zipfile
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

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


def stored():
    return {
        path.as_posix(): path.read_bytes() for path in Path("data").rglob("*") if path.is_file()
    }


def test_config_and_data_know_the_same_names():
    assert set(KNOWN_NAMES) == {*KNOWN, "synthetic"}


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
    with pytest.raises(KpnError, match="To replace it: kpn download MT"):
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


def test_reviews_with_a_stray_line_and_a_repeat(tmp_path):
    path = tmp_path / "reviews.gz"
    reviews = review("U", "B", "2.0", 1303862500, "88 years old\n") + review(
        "U", "B", 5, 1303862400
    )
    path.write_bytes(gzip.compress(reviews))
    reading = read_reviews(path, "reviews")
    assert (len(reading.ratings), reading.ratings.merged().values.tolist()) == (2, [2.0])


def test_real_movietweetings(kpn, shared):
    result = kpn("download", "MT", "--from", shared / "data/movietweetings-50k/ratings.dat")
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
