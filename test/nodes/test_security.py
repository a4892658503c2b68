import os
import random
import shutil
import signal
import socket
import stat
import struct

import pytest

from support.cli import Run, copy_program, parasol, refusal
from support.nodes import SLOW, ending

SHORT = "--problem tridiagonal:70000 --steps 5"


def frame(payload, version=1, channel=0):
    return struct.pack("<4sBBHI", b"PRSL", version, channel, 0, len(payload)) + payload


def packet(text, claimed=None):
    return frame(struct.pack("<QII", claimed or len(text), 0, 0) + text)


def test_listening_beyond_loopback_needs_tls_or_an_explicit_flag(tmp_path):
    for address in ("0.0.0.0:0", ":0", "example.invalid:7000"):
        line = refusal(tmp_path, "run --problem beale --nodes 1 --out a.h5 --listen", address)
        assert "--certs" in line
        assert "--insecure" in line


def test_certs_are_private_and_never_overwritten(certs, tmp_path):
    assert stat.S_IMODE((certs / "node.key").stat().st_mode) == 0o600
    assert "exists" in refusal(tmp_path, "certs", certs)


@pytest.mark.parametrize("name", ["ca.pem", "node.pem", "node.key"])
@pytest.mark.parametrize("fault", ["missing", "cut", "foreign"])
def test_bad_certificate_files_are_found_before_anything_starts(certs, tmp_path, name, fault):
    if fault == "foreign":
        parasol("certs", tmp_path / "other")
        shutil.copy(tmp_path / "other" / name, certs)
    elif fault == "cut":
        (certs / name).write_text((certs / name).read_text()[:60])
    else:
        (certs / name).unlink()
    line = refusal(tmp_path, "run --problem beale --nodes 1 --out a.h5 --certs", certs)
    assert "cannot use" in line


def test_tls_admits_only_the_runs_own_authority(team, certs, tmp_path):
    parasol("certs", tmp_path / "other")
    team.lead(SHORT, "--servers 3 --certs", certs)
    for words in ([], ["--certs", tmp_path / "other"]):
        code, errors = ending(team.join(*words))
        assert (code, "--certs" in errors) == (1, True)
    nodes = [team.join("--certs", certs) for _ in range(2)]
    assert [ending(process)[0] for process in (*nodes, team.head)] == [0, 0, 0]


def test_a_node_of_another_run_or_build_is_turned_away_with_the_reason(team, tmp_path):
    team.lead(SHORT, "--token ours", nodes=1)
    code, errors = ending(team.join("--token theirs"))
    assert (code, "another run" in errors) == (2, True)

    other, engine = copy_program(tmp_path)
    with engine.open("ab") as file:
        file.write(b"another build")
    code, errors = ending(team.join("--token ours", executable=other))
    assert (code, "another build" in errors) == (2, True)

    assert ending(team.join("--token ours"))[0] == 0
    code, errors = ending(team.head)
    assert (code, errors.count("turned away")) == (0, 2)


def test_a_node_too_many_is_turned_away(team):
    team.begin(SLOW, "--max-time 100", nodes=1)
    code, errors = ending(team.join())
    assert (code, "has all its nodes" in errors) == (2, True)


@pytest.mark.parametrize("tls", [False, True])
def test_stray_and_cut_traffic_does_not_end_the_run(team, certs, tls):
    secured = ["--certs", certs] if tls else []
    team.lead(SLOW, "--max-time 100 --on-failure continue", *secured, nodes=1)
    team.join(*secured)
    team.await_progress()
    host, port = team.address.split(":")
    noise = random.Random(0)
    strays = [
        b"",
        b"GET / HTTP/1.1\r\n\r\n",
        noise.randbytes(300_000),
        frame(b"abc", version=2),
        frame(bytes(100))[:50],
        packet(b"", claimed=2**62),
        packet(b"\x81" * 2000),
        packet(b"\xa2\x64kind\x0a\x67message\xf6") * 3,
        *(packet(noise.randbytes(40)) for _ in range(30)),
    ]
    with socket.create_connection((host, port)) as silent:
        for stray in strays:
            with socket.create_connection((host, port)) as connection:
                try:
                    connection.sendall(stray)
                except ConnectionError:
                    continue
        team.await_progress()
        team.head.send_signal(signal.SIGINT)
        assert ending(team.head)[0] == 130
        silent.close()
    assert "lost" not in Run(team.path).attrs["membership"]


@pytest.mark.skipif(os.geteuid() != 0, reason="acting as another user needs root")
def test_on_loopback_another_user_is_turned_away(team):
    team.lead(SHORT, nodes=1)
    team.await_line("listening")
    host, port = team.address.split(":")
    hello = packet(b"\xa2\x64kind\x00\x67message\xa0")
    # The socket's owner is the user who made it.
    os.seteuid(65534)
    try:
        connection = socket.socket()
    finally:
        os.seteuid(0)
    with connection:
        connection.connect((host, int(port)))
        connection.sendall(hello)
        assert "not the same user's" in team.await_line("turned away")
    assert team.head.poll() is None
