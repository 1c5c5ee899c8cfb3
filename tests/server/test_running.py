"""A replaced file, a damaged one, and the end."""

import gc
import hashlib
import json
import shutil
import threading
import time
import weakref
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import pytest
from running import serving

from kpn_cli import api
from kpn_cli.server.watching import WatchedModel
from kpn_cli.serving import model_file


@pytest.fixture
def versions(tmp_path, fit):
    """Two models' files, and shop.kpn, which is a copy of the first."""
    files = [fit(tmp_path / f"{l2}.kpn", algorithm="ease", l2=l2) for l2 in (1, 500)]
    return *files, shutil.copy(files[0], tmp_path / "shop.kpn")


def health_once(server, status, file):
    wanted = {"status": status, "sha256": hashlib.sha256(file.read_bytes()).hexdigest()}
    for _ in range(1200):
        if (health := server.ask("/health")).items() >= wanted.items():
            return health
        time.sleep(0.05)
    pytest.fail(f"{health} never had {wanted}")


def test_a_replaced_file_is_served_a_damaged_one_is_not_and_no_request_is_lost(versions):
    first, second, served = versions
    expected = [tuple(api.load(file).recommend_for(["i3"])) for file in (first, second)]
    done, whole = threading.Event(), first.read_bytes()

    def listed():
        return tuple((one["item"], one["score"]) for one in server.ask(basket=["i3"])["items"])

    def keep_asking():
        return {listed() for _ in iter(lambda: done.wait(0.005), True)}

    with serving(served) as server, ThreadPoolExecutor(2) as pool:
        callers = [pool.submit(keep_asking) for _ in range(2)]
        try:
            api.load(second).save(served)
            health_once(server, "ok", second)
            assert listed() == expected[1]
            # As `cp` writes it: in place, and a part at a time.
            served.write_bytes(whole[: len(whole) // 2])
            problem = health_once(server, "stale", second)["problem"]
            assert problem.startswith("shop.kpn is truncated") and listed() == expected[1]
            served.write_bytes(whole)
            assert health_once(server, "ok", first)["problem"] is None
            assert listed() == expected[0]
        finally:
            done.set()
        assert set().union(*(caller.result() for caller in callers)) == set(expected)


@pytest.mark.parametrize("damage", ["removed", "empty", "changed", "text", "folder"])
def test_the_former_model_outlasts_any_damage_and_is_freed_after_a_sound_file(versions, damage):
    _, second, served = versions
    watched, whole = WatchedModel(served), served.read_bytes()
    former = weakref.ref(watched.version.model)
    served.unlink()
    if damage == "folder":
        served.mkdir()
    elif damage != "removed":
        served.write_bytes({"empty": b"", "changed": whole[:-1] + b"?", "text": b"c-104"}[damage])
    assert watched.refresh() and not watched.refresh()
    state = watched.state()
    assert watched.version.model is former() and state["status"] == "stale"
    assert state["problem"].startswith("shop.kpn") and "c-104" not in state["problem"]
    if damage == "folder":
        served.rmdir()
    second.replace(served)
    assert watched.refresh() and watched.state()["method"] == "500"
    gc.collect()
    assert former() is None


@pytest.mark.parametrize("shortage", [OSError(24, "Too many open files"), MemoryError()])
def test_a_file_is_tried_again_after_a_shortage(versions, shortage):
    _, second, served = versions
    watched = WatchedModel(served)
    second.replace(served)
    with mock.patch.object(model_file, "read_array", side_effect=shortage):
        assert watched.refresh() and not watched.refresh()
    assert watched.state()["problem"].startswith("shop.kpn cannot be read")
    assert watched.refresh() and watched.state()["method"] == "500"
    assert watched.state()["status"] == "ok" and not watched.refresh()


def test_a_stale_model_shows_in_the_health_of_all_but_not_of_another(versions):
    first, _, served = versions
    with serving(first, served) as server:
        served.write_bytes(b"")
        health_once(server, "stale", first)
        assert server.ask("/health", model=first.stem)["status"] == "ok"


def test_sigterm_finishes_the_requests_in_flight(versions):
    body = json.dumps({"basket": ["i3"]}).encode()
    with serving(versions[0]) as server, server.connection() as connection:
        connection.putrequest("POST", "/recommend")
        connection.putheader("Content-Length", len(body))
        connection.endheaders(body[:5])
        expected = server.ask(basket=["i3"])
        server.process.terminate()
        with pytest.raises(ConnectionError):
            for _ in range(1200):
                server.ask("/health")
                time.sleep(0.05)
        connection.send(body[5:])
        assert json.load(connection.getresponse()) == expected
        assert server.process.wait(60) == 0
