"""Limited cores, and memory that stays bounded."""

import os
import subprocess
from collections import Counter
from pathlib import Path

import pytest

from support.cli import Run, command, wait_until
from support.nodes import samples_of

pytestmark = pytest.mark.needs_plain_build

# Only this process sees it: a quota of one core, as cgroup v2 and v1 show one.
FAKE_QUOTA = """
mount -t tmpfs quota /sys/fs/cgroup
cd /sys/fs/cgroup
mkdir cpu cpu,cpuacct
for folder in . cpu cpu,cpuacct; do echo 100000 100000 > $folder/cpu.max; done
exec "$@"
"""


def under_an_affinity_mask():
    return ["taskset", "--cpu-list", str(min(os.sched_getaffinity(0)))]


def under_a_cgroup_quota():
    prefix = ["unshare", "--map-root-user", "--mount", "sh", "-ec", FAKE_QUOTA, "sh"]
    if subprocess.call([*prefix, "true"], stderr=subprocess.DEVNULL):
        pytest.skip("needs a mount namespace")
    return prefix


@pytest.mark.parametrize("clock", ["sim", "real"])
@pytest.mark.parametrize("limit", [under_an_affinity_mask, under_a_cgroup_quota])
def test_every_pool_follows_a_limit_of_one_core(start, tmp_path, limit, clock):
    path = tmp_path / "run.h5"
    process = start(
        f"run --model mlp:500 --epochs 1000 --quiet --clock {clock} --out",
        path,
        prefix=limit(),
        env={**os.environ, "OMP_NUM_THREADS": "8", "MKL_NUM_THREADS": "8"},
    )
    wait_until(lambda: samples_of(path) > 0)
    tasks = Path(f"/proc/{process.pid}/task")
    threads = Counter(name.read_text().strip() for name in tasks.glob("*/comm"))
    # Any larger pool, be it ours, CAF's or libtorch's, would show as threads that share a name.
    assert threads["parasol.compute"] == 1
    assert max(threads.values()) == 1, threads
    assert Run(path).config["threads"] == 1


@pytest.mark.parametrize("slow_server", ["--cluster.server-time 1", "--clock real --rule adag"])
def test_a_100_mb_model_with_a_slow_server_keeps_memory_bounded(tmp_path, slow_server):
    path, model_bytes, commits = tmp_path / "run.h5", 1e8, 40
    flags = "run --problem tridiagonal:12500000 --optimizer sgd --workers 2 --threads 2 --quiet"
    words = command(flags, slow_server, "--eval-every 1 --max-commits", commits, "--out", path)
    process = subprocess.Popen(words, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    assert process.returncode == 0
    assert samples_of(path) == commits
    path.unlink()
    # Keeping each commit, or each centre that awaits its evaluation, would alone take 40 models.
    assert 1024 * usage.ru_maxrss < 20 * model_bytes
