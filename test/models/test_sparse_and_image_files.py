"""LIBSVM files, logistic regression on data, and folders of images."""

import numpy as np
import pytest
from PIL import Image
from scipy.optimize import minimize

from support.cli import parasol, refusal

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(41, 6)).round(2) * (RANDOM.random((41, 6)) < 0.5)
X[0], X[1] = 0, 1
Y = np.where(X.sum(1) + RANDOM.normal(size=41) > 0, 1, -1)
LINEAR = "--model mlp: --workers 1 --data"


def libsvm(x, first=1):
    pairs = ([f"{i + first}:{value}" for i, value in enumerate(row) if value] for row in x)
    return "".join(f"{y:+} {' '.join(row)} \n" for y, row in zip(Y, pairs, strict=False))


@pytest.mark.parametrize("first", [0, 1])
def test_libsvm_is_its_dense_array_also_where_a_file_lacks_columns(train, npz, tmp_path, first):
    inner = X * [0, 1, 1, 1, 1, 0]
    (data := tmp_path / "sparse").mkdir()
    (data / "toy").write_text(libsvm(X, first))
    (data / "toy.t").write_text(libsvm(inner, first))
    run = train(LINEAR, data)
    run.assert_same_bits(
        train(LINEAR, npz({"x_train": X, "y_train": Y > 0, "x_test": inner, "y_test": Y > 0}))
    )
    parasol("predict", run.path, "--data", data / "toy.t", "--out", tmp_path / "y.npy")
    weights = run["weights/final"]
    expected = inner @ weights[:12].reshape(2, 6).T + weights[12:]
    np.testing.assert_allclose(np.load(tmp_path / "y.npy"), expected, atol=1e-5)


def test_logistic_regression_on_data_has_scipys_minimum(train, npz, tmp_path):
    def loss(x):
        return np.logaddexp(0, -Y * (X @ x)).mean() + x @ x / (2 * len(Y))

    (tmp_path / "toy.txt").write_text(libsvm(X))
    flags = "--problem logistic --rule sync --optimizer sgd --data"
    run = train(flags, tmp_path / "toy.txt", "--lr 3 --steps 200")
    best = minimize(loss, np.zeros(6), tol=1e-12)
    assert run["evals/gap"][0] == pytest.approx(np.log(2) - best.fun, abs=1e-10)
    np.testing.assert_allclose(run["weights/final"], best.x, atol=1e-5)

    noisy = train(flags, npz({"x": X, "y": Y}), "--lr 0.1 --rows-per-step 4 --steps 2000")
    assert 1e-8 < noisy["evals/gap"][-1] < 0.01
    parasol("replay", noisy.path, "--out", tmp_path / "again.h5")
    three = npz({"x": X, "y": np.arange(41) % 3})
    assert "two classes" in refusal(tmp_path, "run --out x.h5", flags, three)


def test_a_folder_of_images_is_their_array(train, npz, tmp_path):
    pixels = RANDOM.integers(0, 256, (12, 5, 4, 3), np.uint8)
    classes = ["cat"] * 6 + ["dog"] * 6
    for number, (image, name) in enumerate(zip(pixels, classes, strict=True)):
        (folder := tmp_path / "pets" / name).mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(folder / f"{number:02}.png")
    (folder / ".DS_Store").write_text("x")
    run = train(LINEAR, tmp_path / "pets")
    run.assert_same_bits(train(LINEAR, npz({"x": pixels.transpose(0, 3, 1, 2), "y": classes})))

    Image.fromarray(pixels[0]).convert("L").resize((9, 7)).save(folder / "odd.jpg")
    assert ", 3, 64, 64)" in parasol("check --workers 1 --data", tmp_path / "pets").stdout
    parasol("predict", run.path, "--data", folder, "--out", tmp_path / "y.npy")
    weights = run["weights/final"]
    flat = pixels[6:].transpose(0, 3, 1, 2).reshape(6, -1) / 255
    expected = flat @ weights[:120].reshape(2, 60).T + weights[120:]
    np.testing.assert_allclose(np.load(tmp_path / "y.npy")[:6], expected, atol=1e-5)

    (folder / "cut.png").write_bytes((folder / "06.png").read_bytes()[:60])
    assert "cut.png is no whole image" in refusal(tmp_path, "check --data pets")


def test_sets_are_told_from_classes_and_transparency_is_white(train, npz, tmp_path):
    alpha = RANDOM.choice(np.uint8([0, 255]), (4, 3, 3))
    for part in ("Training", "other"):
        for number, opacity in enumerate(alpha):
            (folder := tmp_path / "d" / part / "ab"[number // 2]).mkdir(parents=True, exist_ok=True)
            Image.fromarray(np.dstack([0 * opacity, opacity])).save(folder / f"{number}.png")
    assert "['other'] beside train" in refusal(tmp_path, "check --data d")
    (tmp_path / "d/other").rename(tmp_path / "d/test")
    x, y = 255 - alpha[:, None], [0, 0, 1, 1]
    arrays = npz({"x_train": x, "y_train": y, "x_test": x, "y_test": y})
    train(LINEAR, tmp_path / "d").assert_same_bits(train(LINEAR, arrays))
    (tmp_path / "d/Training").rename(tmp_path / "d/first")
    assert "seem to be sets" in refusal(tmp_path, "check --data d")
