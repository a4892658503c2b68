"""Arrays as NumPy and h5py write them."""

import os
import pickle
import random
import subprocess
import zipfile

import h5py
import numpy as np
import pytest
import torch
from PIL import Image
from torch.utils.data import DataLoader, Dataset, IterableDataset, Subset

from parasol import InputError, save_data
from support.cli import command, parasol, refusal
from support.networks import blobs, set_weights

RANDOM = np.random.default_rng(0)
X = RANDOM.integers(0, 100, (12, 2, 3))
Y = np.arange(12) % 3
WORDS = np.array(["ant", "bee", "écrevisse"])[Y]


def write(path, arrays):
    if path.suffix == ".npz":
        np.savez_compressed(path, **arrays)
    elif path.suffix == ".hdf5":
        with h5py.File(path, "w") as file:
            for name, array in arrays.items():
                text = array.dtype.kind == "U"
                file.create_dataset(
                    name, data=array.tolist() if text else array, compression="gzip"
                )
    else:
        path.mkdir()
        for name, array in arrays.items():
            np.save(path / name, array)
    return path


def assert_trained_on(run, x, y):
    """Of softmax regression, whose loss is easily had from its weights."""
    weights, classes = run["weights/initial"].astype(float), y.max() + 1
    logits = x.reshape(len(x), -1) @ weights[:-classes].reshape(classes, -1).T
    loss = torch.nn.functional.cross_entropy(torch.tensor(logits), torch.tensor(y)).item()
    assert run["evals/test_loss"][0] == pytest.approx(loss, rel=1e-5)
    assert run["steps/loss"][0] == pytest.approx(loss, rel=1e-5)


def linear(train, data, *words):
    return train("--model mlp: --workers 1 --data", data, *words)


@pytest.mark.parametrize("name", ["folder", "data.npz", "data.hdf5"])
@pytest.mark.parametrize(
    ("x", "y"),
    [
        (np.asfortranarray(X.astype("<f8")), Y.astype(">i4")),
        (np.asfortranarray(X.astype(">f4")), Y.astype("u1")),
        (X.astype("f2"), Y.astype("f4")[:, None]),
        (X.astype(">u2"), WORDS),
        (X.astype("i1"), Y.astype("u8")),
        (X.astype("u4"), np.char.encode(WORDS, "utf-8")),
        (X > 50, Y.astype("i2")),
        (np.asfortranarray(X.astype("u1")), Y),
    ],
    ids=lambda array: array.dtype.str,
)
def test_any_type_byte_order_and_layout(train, tmp_path, name, x, y):
    data = write(tmp_path / name, {"x_train": x, "y_train": y, "x_test": x, "y_test": y})
    assert_trained_on(linear(train, data), x.astype(float) / (255 if x.dtype == "u1" else 1), Y)


@pytest.mark.parametrize(
    ("shape", "high", "flags", "divisor"),
    [
        ((12,), 1, "", 1),
        ((8, 8), 1, "", 1),
        ((8, 8), 16, "", 1),
        ((5,), 255, "", 1),
        ((100,), 99, "", 1),
        ((64,), 255, "", 255),
        ((6,), 255, "--data.shape 2,3", 255),
        ((70,), 255, "--data.pixels", 255),
    ],
)
def test_only_the_bytes_of_images_are_divided(train, npz, shape, high, flags, divisor):
    x = RANDOM.integers(0, high + 1, (12, *shape), dtype=np.uint8)
    data = npz({"x_train": x, "y_train": Y, "x_test": x, "y_test": Y})
    assert_trained_on(linear(train, data, flags), x / divisor, Y)


def test_bits_reach_a_model_file_and_predict_as_floats_do(train, tmp_path, npz, script):
    x, module = RANDOM.integers(0, 2, (12, 5), dtype=np.uint8), torch.nn.Linear(5, 3)
    data = npz({"x": x, "y": Y})
    run = train("--workers 1 --model", script(module), "--data", data)
    parasol("predict", run.path, "--data", data, "--out", tmp_path / "y.npy")
    logits = set_weights(module, run["weights/final"])(torch.tensor(x).float()).detach()
    assert np.allclose(np.load(tmp_path / "y.npy"), logits, atol=1e-6)


def test_map_of_classes_in_bytes_is_not_divided(train, npz, spy):
    y = (X % 5).astype("u1")
    run = train(*spy, "--data", npz({"x_train": X, "y_train": y, "x_test": X, "y_test": y}))
    assert run["evals/test_loss"][0] == pytest.approx(y.mean())


def test_hash_depends_on_contents_alone(train, tmp_path):
    arrays = blobs()
    turned = {
        name: np.asfortranarray(a.astype(a.dtype.newbyteorder())) for name, a in arrays.items()
    }
    changed = arrays | {"y_test": arrays["y_test"][::-1]}
    files = [("a.npz", arrays), ("b.hdf5", arrays), ("c", turned), ("d", changed)]
    runs = [train("--data", write(tmp_path / name, contents)) for name, contents in files]
    same = [run.attrs["identity"] == runs[0].attrs["identity"] for run in runs]
    assert same == [True, True, True, False]


def test_labels_are_encoded_and_colours_moved_first(train, npz):
    x, y = RANDOM.normal(size=(12, 5, 5, 3)), np.array([-1, 7, 100])[Y]
    data = npz({"x_train": x, "y_train": y, "x_test": x, "y_test": y})
    run = linear(train, data, "--data.encode-labels --data.channels-last --data.standardize")
    standard = (x - x.mean((0, 1, 2))) / x.std((0, 1, 2))
    assert_trained_on(run, standard.transpose(0, 3, 1, 2), Y)


@pytest.mark.parametrize("labels", [1, 2], ids=["cifar-10", "cifar-100"])
def test_cifar_binaries(train, tmp_path, labels):
    records = RANDOM.integers(0, 256, (10, labels + 3072), dtype=np.uint8)
    records[:, labels - 1] = np.arange(10) * (1 if labels == 1 else 11)
    folder = tmp_path / "cifar"
    folder.mkdir()
    batches = {f"data_batch_{n + 1}": records[2 * n : 2 * n + 2] for n in range(5)}
    files = (
        {**batches, "test_batch": records} if labels == 1 else {"train": records, "test": records}
    )
    for name, part in files.items():
        part.tofile(folder / f"{name}.bin")
    assert_trained_on(
        linear(train, folder, "--data.encode-labels false"),
        records[:, labels:] / 255,
        records[:, labels - 1].astype(int),
    )
    assert "(10, 3, 32, 32)" in parasol("check --workers 1 --model cnn --data", folder).stdout
    cut = folder / f"{next(iter(files))}.bin"
    cut.write_bytes(cut.read_bytes()[:-1])
    assert f"{cut} is cut short in row" in refusal(tmp_path, "check --data", folder)


@pytest.mark.parametrize("name", ["folder", "data.npz", "data.hdf5"])
def test_save_data_converts_a_folder_of_images(train, tmp_path, name):
    pixels = RANDOM.integers(0, 256, (12, 4, 5, 3), dtype=np.uint8)
    for row, image in enumerate(pixels):
        Image.fromarray(image).save(tmp_path / f"{row}.png")

    class Folder(torch.utils.data.Dataset):
        def __len__(self):
            return 12

        def __getitem__(self, row):
            return Image.open(tmp_path / f"{row % 12}.png"), str(WORDS[row % 12])

    data = save_data(tmp_path / name, Folder(), Folder())
    assert_trained_on(linear(train, data), pixels.transpose(0, 3, 1, 2) / 255, Y)


def test_save_data_names_several_arrays_and_refuses_ragged_ones(tmp_path):
    rows = [({"a": torch.ones(2), "b": n}, torch.tensor(0.5)) for n in range(3)]
    saved = np.load(save_data(tmp_path / "data.npz", rows, val=iter(rows[:1])))
    assert {name: array.tolist() for name, array in saved.items()} == {
        **{"x_train.a": [[1, 1]] * 3, "x_train.b": [0, 1, 2], "y_train": [0.5] * 3},
        **{"x_val.a": [[1, 1]], "x_val.b": [0], "y_val": [0.5]},
    }
    with pytest.raises(InputError, match=r"x_train has float32 \(2,\) in row 1"):
        save_data(tmp_path / "ragged", [(torch.ones(n), 0) for n in (1, 2)])
    assert [path.name for path in tmp_path.iterdir()] == ["data.npz"]


class Rows(Dataset):
    def __init__(self, value):
        self.value = value

    def __len__(self):
        return 200

    def __getitem__(self, row):
        return np.float32([self.value(row)]), row % 2


class Stream(IterableDataset):
    def __init__(self, value):
        self.value = value

    def __iter__(self):
        return ((np.float32([self.value(row)]), row % 2) for row in range(200))


def drawing(kind, seed):
    """A function that draws from one kind of generator, which is freshly seeded."""
    torch.manual_seed(seed)
    random.seed(seed)
    np.random.seed(seed)
    own = torch.Generator().manual_seed(seed)
    return {
        "torch": lambda: torch.rand(()).item(),
        "random": random.random,
        "numpy": np.random.normal,
        "own torch": lambda: torch.rand((), generator=own).item(),
        "own random": random.Random(seed).random,
        "own numpy": np.random.default_rng(seed).random,
        "own old numpy": np.random.RandomState(seed).normal,
    }[kind]


@pytest.mark.parametrize("wrap", [Rows, Stream, lambda value: iter(Stream(value))])
@pytest.mark.parametrize(
    "kind", ["torch", "random", "numpy", "own torch", "own random", "own numpy", "own old numpy"]
)
def test_save_data_refuses_a_random_transform_and_leaves_its_generator(tmp_path, kind, wrap):
    draw = drawing(kind, 5)
    expected = [draw() for _ in range(3)]
    draw = drawing(kind, 5)
    first = draw()
    # It draws for one late row only, and almost never changes that.
    dataset = wrap(lambda row: row == 151 and draw() > 0.9999)
    with pytest.raises(InputError, match=r"^the test set draws random numbers.*parasol\.Task"):
        save_data(tmp_path / "data.npz", Rows(float), dataset)
    assert [first, draw(), draw()] == expected
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("wrap", [Rows, Stream])
def test_save_data_refuses_a_generator_that_it_cannot_see(tmp_path, wrap):
    with pytest.raises(InputError, match=r"other values when row 0 .*parasol\.Task"):
        save_data(tmp_path / "data.npz", wrap(lambda _: np.random.default_rng().random()))


def test_save_data_finds_a_generator_in_the_datasets_module(tmp_path):
    before = RANDOM.bit_generator.state
    with pytest.raises(InputError, match="from its own generator"):
        save_data(tmp_path / "data.npz", Subset(Rows(lambda _: RANDOM.random()), [3]))
    assert RANDOM.bit_generator.state == before


@pytest.mark.parametrize("wrap", [Rows, Stream])
def test_save_data_takes_examples_that_are_seeded_by_their_row(tmp_path, wrap):
    def value(row):
        random.seed(row)
        return random.random()

    before = random.getstate()
    saved = np.load(save_data(tmp_path / "data.npz", wrap(value)))
    assert random.getstate() == before
    expected = np.float32([[random.Random(row).random()] for row in range(200)])
    np.testing.assert_array_equal(saved["x_train"], expected)


@pytest.mark.parametrize("wrap", [lambda x: x, iter, lambda x: ((a / 2, b) for a, b in x)])
def test_save_data_refuses_a_loader(tmp_path, wrap):
    loader = DataLoader(Rows(float), batch_size=10)
    with pytest.raises(InputError, match=r"DataLoader.*give loader\.dataset"):
        save_data(tmp_path / "data.npz", wrap(loader))
    saved = np.load(save_data(tmp_path / "data.npz", loader.dataset))
    assert saved["x_train"].tolist() == [[row] for row in range(200)]


def with_value(array, row, value):
    changed = array.astype(type(value))
    changed[row] = value
    return changed


GOOD = blobs()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"x_test": with_value(GOOD["x_test"], 41, np.nan)}, "x_test in {} holds NaN in row 41"),
        ({"x_train": with_value(GOOD["x_train"], 2, 1e300)}, "holds 1e+300 in row 2"),
        ({"y_train": with_value(GOOD["y_train"], 7, -1)}, "in {} has the label -1 in row 7"),
        ({"y_train": GOOD["y_train"][:-1]}, "y_train in {} has 59 rows"),
        ({"x_test": GOOD["x_test"][:, :5]}, "but (5) in x_test in {}"),
        ({"x_test": GOOD["x_test"].astype(np.uint8)}, "differ in type"),
        (dict.fromkeys(["x_train", "x_test"], np.full((60, 70), 200, "u1")), "may be pixels"),
        ({"y_test": None}, "y_train in {} has no counterpart"),
        ({"y_train": np.array([None] * 60)}, "y_train in {} holds pickled"),
        ({"y_train": np.zeros(60, "i4,i4")}, "named fields"),
        ({"x_train": GOOD["x_train"].astype(complex)}, "has the type '<c16'"),
        ({"x_train": np.zeros((60,) + (1,) * 8)}, "at most 8"),
        ({"x_train_2": GOOD["x_train"]}, "has the array 'x_train_2'"),
        (dict.fromkeys(GOOD) | {"arr_0": GOOD["x_train"]}, "no x_train among [arr_0]"),
        ({n: np.eye(3)[GOOD[n]] for n in ("y_train", "y_test")}, "several 0s and 1s"),
        ({"y_train": np.arange(60) * 1000}, "--loss mse for quantities"),
    ],
)
def test_bad_arrays_are_refused(tmp_path, npz, changes, message):
    data = npz(GOOD, **changes)
    assert message.format(data) in refusal(tmp_path, "run --out run.h5 --data", data)


@pytest.mark.parametrize("name", ["folder", "data.npz", "data.hdf5"])
def test_cut_file_is_refused(tmp_path, name):
    data = write(tmp_path / name, GOOD)
    file = data / "x_test.npy" if data.is_dir() else data
    file.write_bytes(file.read_bytes()[:-30])
    assert f"{file} is cut short" in refusal(tmp_path, "check --data", data)


def test_limits_and_pickles(tmp_path):
    (tmp_path / "data").write_bytes(pickle.dumps(GOOD))
    assert "data is a pickle" in refusal(tmp_path, "check --data data")
    with zipfile.ZipFile(tmp_path / "header.npz", "w") as archive:
        archive.writestr("x_train.npy", b"\x93NUMPY\x02\x00\xff\xff\xff\x7f{")
    assert "the limit is 65536" in refusal(tmp_path, "check --data header.npz")
    with h5py.File(tmp_path / "huge.hdf5", "w") as file:
        file.create_dataset("x_train", (10**9, 10**5), "f4", chunks=(1, 10))[0, 0] = 1
    assert "unpacks to 4e+05 GB" in refusal(tmp_path, "check --data huge.hdf5")
    with h5py.File(tmp_path / "link.hdf5", "w") as file:
        file["x_train"] = h5py.ExternalLink("huge.hdf5", "x_train")
    assert "is a link" in refusal(tmp_path, "check --data link.hdf5")


def test_a_newer_hdf5_format_is_read_or_named_and_the_advice_works(tmp_path):
    def check(libver):
        with h5py.File(tmp_path / "data.hdf5", "w", libver=libver) as file:
            file.create_dataset("x", data=X, compression="gzip")
            file["y"] = Y
        words = command("check --workers 1 --data", tmp_path / "data.hdf5")
        return subprocess.run(words, capture_output=True, text=True)

    # Whether it is too new depends on the build's HDF5 and on h5py's.
    latest = check("latest")
    assert latest.returncode == 0 or "libver=('earliest', 'v110')" in latest.stderr, latest.stderr
    assert "damaged" not in latest.stderr
    assert check(("earliest", "v110")).returncode == 0
    os.truncate(tmp_path / "data.hdf5", 1000)
    assert "cut short" in refusal(tmp_path, "check --data data.hdf5")
