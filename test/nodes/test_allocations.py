"""What Parasol asks of a scheduler, and what it takes of an allocation."""

import os
import re
import subprocess

import numpy as np
import pytest
import yaml

from support.cli import PATIENCE, ROOT, Run, command, parasol

CORES = sorted(os.sched_getaffinity(0))


@pytest.mark.skipif(len(CORES) < 2, reason="needs two cores")
@pytest.mark.parametrize(("ranks_here", "threads"), [(2, 1), (1, 2)])
def test_unbound_ranks_divide_their_launchers_cores(tmp_path, ranks_here, threads):
    line = " ".join(command("run --problem beale --workers 4 --steps 5 --quiet --out run.h5"))
    job = f"TORCHELASTIC_RUN_ID=a WORLD_SIZE=2 LOCAL_WORLD_SIZE={ranks_here} MASTER_PORT=0"
    # Each rank is behind a wrapper, whose cores are not those that count.
    rank = f"{job} sh -c '{line} --listen 127.0.0.1:0; exit $?'"
    subprocess.run(
        ["sh", "-ec", f"RANK=1 {rank} & RANK=0 {rank}; wait $!"],
        cwd=tmp_path,
        preexec_fn=lambda: os.sched_setaffinity(0, CORES[:2]),
        check=True,
        timeout=PATIENCE,
    )
    assert Run(tmp_path / "run.h5").config["threads"] == threads


@pytest.mark.needs_plain_build
def test_a_job_arrays_memory_grows_by_the_data(tmp_path):
    def megabytes(rows):
        np.savez(tmp_path / "d.npz", x=np.ones((rows, 1000), "f4"), y=np.arange(rows) % 2)
        flags = "--model mlp:2 --max-commits 2 --data.eval-subset 10 --seed 1,2 --slurm"
        parasol(f"sweep --data d.npz {flags} --out {rows}", cwd=tmp_path)
        script = (tmp_path / f"{rows}/sweep.sbatch").read_text()
        assert "--gres" not in script
        return int(re.search(r"--mem=(\d+)M", script)[1])

    assert megabytes(25_100) - megabytes(100) >= 100


def test_the_kubernetes_job_follows_its_head_node():
    _, job = yaml.safe_load_all((ROOT / "experiments/examples/nodes/job.yaml").read_text())
    spec = job["spec"]
    assert spec["podReplacementPolicy"] == "Failed"
    assert spec["successPolicy"] == {"rules": [{"succeededIndexes": "0"}]}
    assert spec["backoffLimitPerIndex"] > 0
    # It would count all pods' failures together again.
    assert "backoffLimit" not in spec
    # Kubernetes takes those fields only with these.
    pod = spec["template"]["spec"]
    assert (spec["completionMode"], pod["restartPolicy"]) == ("Indexed", "Never")
    script = pod["containers"][0]["command"][2]
    assert f"--nodes {spec['completions'] - 1} " in script
    subprocess.run(["sh", "-nc", script], check=True)
