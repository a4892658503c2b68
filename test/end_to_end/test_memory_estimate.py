"""The estimate of a run's memory covers what its rule keeps."""

import re
import subprocess
import sys

import pytest

from support.cli import command, parasol

# A child's peak includes its parent's pages, so the parent must be small.
PEAK = """import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"""


@pytest.mark.needs_plain_build
@pytest.mark.parametrize(
    "rule",
    [
        "rennala --rule.batch 150",
        "fedbuff --rule.buffer 150",
        "ringleader --workers 40",
        "dcasgd --rule.decay 0.9 --workers 40",
        "allreduce --workers 20",
    ],
)
def test_the_estimate_is_near_the_measured_peak(images, tmp_path, rule):
    common = (
        "--optimizer sgd --batch-size 2 --threads 1 --max-commits 200 --data",
        images(90).folder,
    )

    def peak(*flags):
        words = command("run", *common, *flags, "--quiet --force --out", tmp_path / "run.h5")
        return 1024 * int(subprocess.check_output([sys.executable, "-S", "-c", PEAK, *words]))

    flags = "--model mlp:500,500 --rule", rule
    size, unit = re.search(
        r"about ([\d.]+) (\w)B", parasol("check", *common, *flags).stdout
    ).groups()
    measured = peak(*flags) - peak("--model mlp:2")
    assert 0.75 < float(size) * {"M": 1e6, "G": 1e9}[unit] / measured < 2
