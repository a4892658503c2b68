"""Texts in any encoding, and shards of tokens."""

import numpy as np
import pytest

from support.cli import parasol, refusal

TEXT = "Größe\nnaïve café\r\n" * 6
TOKENS = np.arange(1000, 1103)
SHORT = "--data.sequence-length 10 --data.test 0.2 --batch-size 1 --workers 1"


def assert_read(run, tokens):
    """Each sequence's loss is the mean of its targets."""
    count = (len(tokens) - 1) // 10
    means = np.array(tokens[1 : 1 + 10 * count]).reshape(count, 10).mean(1)
    held = round(0.2 * count)
    assert sorted(run["steps/loss"]) == pytest.approx(sorted(means[:-held]))
    assert run["evals/test_loss"][-1] == pytest.approx(means[-held:].mean())


def shard(tokens, magic=20240520, version=1, dtype="<u2"):
    header = np.array([magic, version, len(tokens)] + [0] * 253, "<i4")
    return header.tobytes() + tokens.astype(dtype).tobytes()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "latin-1", "UTF-16"])
def test_text_becomes_its_bytes_in_utf_8(train, tmp_path, spy, encoding):
    (tmp_path / "a.txt").write_bytes(TEXT.encode(encoding))
    flags = "" if encoding == "utf-8-sig" else f"--data.encoding {encoding}"
    assert_read(train(*spy, SHORT, flags, "--data", tmp_path / "a.txt"), list(TEXT.encode()))


@pytest.mark.parametrize(
    ("content", "flags"),
    [(shard(TOKENS), ""), (shard(TOKENS, 20240801, 7, "<u4"), "--data.token-type uint32")],
    ids=["gpt-2", "llama-3"],
)
def test_header_of_a_shard_is_no_tokens(train, tmp_path, spy, content, flags):
    (tmp_path / "a.bin").write_bytes(content)
    assert_read(train(*spy, SHORT, flags, "--data", tmp_path / "a.bin"), TOKENS)


def test_shards_of_the_size_of_cifar_records_are_tokens(tmp_path):
    for split in ("train", "test"):
        (tmp_path / f"{split}.bin").write_bytes(shard(np.arange((3074 - 1024) // 2) % 7))
    shown = parasol("check --model lstm:2,1,2 --data", tmp_path).stdout
    assert "16 training, 16 test" in shown


@pytest.mark.parametrize(
    ("name", "content", "flags", "message"),
    [
        ("a.txt", b"a\n" * 40000 + b"\xb0", "", "a.txt line 40001 is not text in UTF-8"),
        ("a.txt", "plain".encode("utf-16-le"), "", "line 1 is not text"),
        ("a.txt", b"a", "--data.encoding utf-8//IGNORE", "unknown data.encoding"),
        ("a.bin", shard(TOKENS), "--data.encoding latin-1", "data.encoding has no effect"),
        ("a.bin", shard(TOKENS), "--data.token-type int32", "header of a.bin says uint16"),
        ("a.bin", shard(TOKENS)[:-2], "", "promises 103 tokens"),
        ("a.bin", shard(TOKENS, 20240522), "--data.token-type uint16", "no known token shard"),
        ("a.bin", b"\x93NUMPY" + bytes(250), "--data.token-type uint16", "NumPy's header"),
    ],
    ids=lambda value: "bytes" if isinstance(value, bytes) else None,
)
def test_what_would_be_misread_is_refused(tmp_path, name, content, flags, message):
    (tmp_path / name).write_bytes(content)
    assert message in refusal(tmp_path, "check --model lstm --data", name, flags)


def test_text_is_not_predicted_by_a_model_of_tokens(train, tmp_path):
    (tmp_path / "a.bin").write_bytes(shard(TOKENS))
    (tmp_path / "a.txt").write_text(TEXT)
    run = train("--model lstm:2,1,2", SHORT, "--data", tmp_path / "a.bin")
    refused = refusal(tmp_path, "predict", run.path, "--data a.txt --out y.npy")
    assert "not trained on text" in refused
