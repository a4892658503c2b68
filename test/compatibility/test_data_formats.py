"""A run of the first release reads its data as it did then, wherever they lie now."""

import numpy as np
import pytest

from support.archives import expected_in, unpack
from support.cli import Run, parasol

ARCHIVE = "format-1-data.tar.xz"
EXPECTED = expected_in(ARCHIVE)


@pytest.mark.parametrize("name", EXPECTED)
def test_run_resumes_to_the_loss_of_its_own_release(tmp_path, name):
    unpack(ARCHIVE, tmp_path, name)
    init = f"--init {name}.start.h5" if name == "again.npz" else ""
    parasol(f"resume {name}.h5 --data {name} --max-commits 4", init, cwd=tmp_path)
    loss = Run(tmp_path / f"{name}.h5")["evals/test_loss"][-1]
    assert loss == pytest.approx(EXPECTED[name], rel=1e-5)


def test_prediction_still_divides_bits_by_255(tmp_path):
    unpack(ARCHIVE, tmp_path, "bits.npz")
    parasol("predict bits.npz.h5 --trained-on bits.npz --data bits.npz --out y.npy", cwd=tmp_path)
    weights, x = Run(tmp_path / "bits.npz.h5")["weights/final"], np.load(tmp_path / "bits.npz")["x"]
    logits = x / 255 @ weights[:4].reshape(2, 2).T + weights[4:]
    assert np.allclose(np.load(tmp_path / "y.npy"), logits, atol=1e-6)
