"""`data prepare` without --source, against a server on loopback."""

import errno
import hashlib
import os
import threading
import zipfile
from dataclasses import replace
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace

import pytest
from helpers import SHARED, needs_shared

from recbole_rmcen import UserError, prepare_data
from recbole_rmcen.files.benchmarks.catalogue import BENCHMARKS
from recbole_rmcen.files.benchmarks.download import Download, fetch


@pytest.fixture
def server(tmp_path, monkeypatch):
    asked, faults, pauses = [], [], []

    class Handler(SimpleHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            if not faults:
                super().do_GET()
            elif isinstance(fault := faults.pop(0), int):
                self.send_error(fault)
            else:
                if fault.endswith("midway"):
                    self.wfile.write(b"HTTP/1.0 200 OK\r\nContent-Length: 9\r\n\r\nhalf")
                if fault.startswith("silent"):
                    self.rfile.read()  # Until the client hangs up.

        def log_message(self, *_):
            pass

    monkeypatch.setattr("pooch.core.time", SimpleNamespace(sleep=pauses.append))
    monkeypatch.setenv("RMCEN_CACHE", "cache")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=tmp_path)) as running:
        threading.Thread(target=running.serve_forever, args=[0.01], daemon=True).start()

        def stop():
            running.shutdown()
            running.server_close()

        def serve(name, downloads):
            base = f"http://127.0.0.1:{running.server_port}/"
            local = tuple(replace(each, url=base + each.name) for each in downloads)
            monkeypatch.setitem(BENCHMARKS, name, replace(BENCHMARKS[name], downloads=local))

        yield SimpleNamespace(serve=serve, asked=asked, faults=faults, pauses=pauses, stop=stop)
        stop()


@pytest.fixture
def movielens(server, tmp_path):
    with zipfile.ZipFile(tmp_path / "ml-20m.zip", "w") as archive:
        ratings = "userId,movieId,rating,timestamp\r\n1,10,4.5,0\r\n1,20,3.5,0\r\n2,99,5.0,0\r\n"
        archive.writestr("ml-20m/ratings.csv", ratings)
        archive.writestr("ml-20m/movies.csv", 'movieId,title,genres\n10,"Net, The",Crime\n')
    (tmp_path / "item_index2entity_id.txt").write_text("10\t0\n20\t1\n30\t2\n")
    (tmp_path / "kg.txt").write_bytes(b"0\tfilm.star\t3\n")
    archive, items, _ = (
        replace(each, checksum=hashlib.sha256((tmp_path / each.name).read_bytes()).hexdigest())
        for each in BENCHMARKS["ml-20m"].downloads
    )
    server.serve(
        "ml-20m",
        [archive, items, Download("/kg.txt", "git:ecd9ddd10703dc5961d1a26835692ae7c18f8543")],
    )


def lines(suffix):
    return Path(f"dataset/ml-20m/ml-20m.{suffix}").read_text().splitlines()[1:]


def test_files_are_downloaded_once_after_their_terms(rmcen, server, movielens):
    status, _, err = rmcen("data", "prepare", "ml-20m")
    assert status == 0
    assert 0 <= err.find("ask GroupLens") < err.find("Downloading")
    assert (lines("inter"), lines("names")) == (["1\t10\t1", "1\t30\t0"], ["item\t10\tNet, The"])
    Path("cache/ml-20m/kg.txt").write_text("damaged")
    prepare_data("ml-20m")
    assert server.asked == ["/ml-20m.zip", "/item_index2entity_id.txt", "/kg.txt", "/kg.txt"]


@pytest.mark.parametrize("name", ["item_index2entity_id.txt", "kg.txt"])
def test_a_file_with_another_checksum_is_neither_used_nor_kept(server, movielens, tmp_path, name):
    (tmp_path / name).write_text("1\t2\t3\n")
    with pytest.raises(UserError, match=f"{name}: its checksum is not the expected one"):
        prepare_data("ml-20m")
    assert not Path("cache/ml-20m", name).exists()
    assert not Path("dataset").exists()
    assert server.pauses == []


@pytest.fixture
def fetch_kg(movielens, monkeypatch):
    monkeypatch.setattr("recbole_rmcen.files.benchmarks.download._TIMEOUT", 0.3)
    return partial(fetch, "ml-20m", BENCHMARKS["ml-20m"].downloads[2:], "")


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (500, "HTTP 500 Internal Server Error"),
        (503, "HTTP 503 Service Unavailable"),
        (408, "HTTP 408 Request Timeout"),
        (429, "HTTP 429 Too Many Requests"),
        ("dropped", "Remote end closed connection without response"),
        ("dropped midway", "IncompleteRead(4 bytes read, 5 more expected)"),
        ("silent", "the server sent nothing for 0.3 seconds"),
        ("silent midway", "the server sent nothing for 0.3 seconds"),
    ],
)
def test_a_passing_fault_is_named_and_the_file_comes_whole(server, fetch_kg, caplog, fault, cause):
    server.faults.append(fault)
    assert (fetch_kg() / "kg.txt").read_bytes() == b"0\tfilm.star\t3\n"
    assert f"Downloading kg.txt failed: {cause}. Trying again." in caplog.messages


@pytest.mark.parametrize(
    ("faults", "cause", "pauses"),
    [
        ([404], "HTTP 404 Not Found", []),
        ([502, 403], "HTTP 403 Forbidden", [1]),
        ([500, "dropped midway", 429, 503], "HTTP 503 Service Unavailable", [1, 2, 3]),
    ],
)
def test_a_refusal_or_the_fourth_failure_ends_it(server, fetch_kg, faults, cause, pauses):
    server.faults.extend(faults)
    with pytest.raises(UserError, match=rf"/kg.txt: {cause}\.\nPut these files"):
        fetch_kg()
    assert (len(server.asked), server.pauses) == (len(faults), pauses)
    assert list(Path("cache/ml-20m").iterdir()) == []


def test_an_error_that_the_caller_is_handling_is_not_taken_for_the_cause(server, fetch_kg):
    server.faults.extend(["dropped"] * 4)
    try:
        Path("dataset").rmdir()
    except FileNotFoundError:
        with pytest.raises(UserError, match=r"/kg.txt: Remote end closed connection"):
            fetch_kg()


def test_offline_it_says_which_files_to_put_where(rmcen, server, movielens, tmp_path):
    server.stop()
    status, _, err = rmcen("data", "prepare", "ml-20m")
    assert (status, "Put these files in cache/ml-20m" in err) == (2, True)
    assert f"ml-20m.zip: [Errno {errno.ECONNREFUSED}] {os.strerror(errno.ECONNREFUSED)}.\n" in err
    for each in BENCHMARKS["ml-20m"].downloads:
        assert f"  {each.name}, from {each.url}" in err
        (tmp_path / each.name).rename(Path("cache/ml-20m", each.name))
    assert prepare_data("ml-20m")["rows"] == 2


@needs_shared
@pytest.mark.parametrize("name", ["lastfm", "book-crossing"])
def test_the_pinned_checksums_are_those_of_the_published_files(server, tmp_path, name):
    for each in BENCHMARKS[name].downloads:
        (tmp_path / each.name).symlink_to(next((SHARED / "data" / name).rglob(each.name)))
    server.serve(name, BENCHMARKS[name].downloads)
    assert tuple(prepare_data(name).values()) == BENCHMARKS[name].counts
