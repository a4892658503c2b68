"""Downloads from a server on loopback, which holds Debian's copy of Fashion-MNIST."""

import hashlib
import io
import os
import tarfile
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

from parasol import datasets
from support.cli import parasol

LARGEST = "train-images-idx3-ubyte.gz"


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server, name = self.server, self.path[1:]
        start = int(self.headers.get("Range", "bytes=0-")[6:-1]) if server.resumes else 0
        server.requests.append((name, start))
        if name not in server.files:
            self.send_error(404)
            return
        content = server.files[name][start:]
        self.send_response(206 if start else 200)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content[: server.cut_after])

    def log_message(self, *_):
        pass


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.setenv("PARASOL_DATA", str(tmp_path))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        folder = Path("/usr/share/datasets/fashion-mnist")
        server.files = {path.name: path.read_bytes() for path in folder.glob("*.gz")}
        server.requests, server.cut_after, server.resumes = [], None, True
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def fetch(server, code=0, name="fashion-mnist"):
    return parasol("data fetch", name, "--from", server.url, code=code)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize("resumes", [True, False])
def test_a_cut_download_carries_on(tmp_path, server, resumes):
    server.cut_after, server.resumes = 100_000, resumes
    assert "the connection was cut" in fetch(server, code=1).stderr
    assert not (tmp_path / "fashion-mnist").exists()
    server.cut_after = None
    assert fetch(server).stdout == f"{tmp_path}/fashion-mnist\n"
    assert server.requests[1] == (LARGEST, 100_000 if resumes else 0)
    assert contents(tmp_path / "fashion-mnist") == server.files


def test_only_a_damaged_file_is_fetched_again(tmp_path, server):
    fetch(server)
    os.truncate(tmp_path / "fashion-mnist" / LARGEST, 1000)
    server.requests.clear()
    fetch(server)
    assert server.requests == [(LARGEST, 0)]
    assert contents(tmp_path / "fashion-mnist") == server.files


def test_other_data_under_the_same_names_are_refused(tmp_path, server):
    errors = fetch(server, code=1, name="mnist").stderr
    assert "does not have the published checksum" in errors
    assert not (tmp_path / "mnist").exists()


def test_without_a_source_the_message_says_where_the_files_go(tmp_path, server):
    server.files = {}
    errors = fetch(server, code=1, name="mnist").stderr
    assert f"t10k-labels-idx1-ubyte.gz into {tmp_path}/mnist" in errors


def test_an_archive_gives_only_its_batches(tmp_path, server, monkeypatch):
    cifar = datasets.DATASETS["cifar10"]
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        for name in (*cifar.members, "cifar-10-batches-bin/readme.html"):
            member = tarfile.TarInfo(name)
            member.size = len(name)
            archive.addfile(member, io.BytesIO(name.encode()))
    (file,) = cifar.sums
    server.files = {file: packed.getvalue()}
    sums = {file: hashlib.md5(packed.getvalue()).hexdigest()}
    monkeypatch.setitem(datasets.DATASETS, "cifar10", replace(cifar, sums=sums))
    batches = {Path(name).name: name.encode() for name in cifar.members}
    assert contents(datasets.fetch("cifar10", server.url)) == batches | server.files
