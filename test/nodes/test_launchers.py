"""Real launchers, each in namespaces of its own, so that no port or daemon outlives its test."""

import os
import shlex
import shutil
import subprocess
import sys

import pytest

from support.cli import PARASOL, PATIENCE, ROOT, Run, command
from support.namespaces import require_namespaces
from support.nodes import assert_replays

RUN = shlex.join(command("run --problem beale --workers 6 --servers 2 --quiet --out run.h5"))
TORCHRUN = f"{sys.executable} -m torch.distributed.run --no-python"
LAUNCHERS = {
    "mpirun": "mpirun --allow-run-as-root --oversubscribe -n 3",
    "torchrun": f"{TORCHRUN} --nproc-per-node 3",
}
OWN_HOST = """
ip link set lo up
ip link add eth0 type veth peer name veth0
ip address add 10.77.1.1/24 dev eth0
ip link set eth0 up
ip link set veth0 up
hostname localhost
"""
SLURM_CONF = """
ClusterName=test
SlurmctldHost=localhost
SlurmUser=root
AuthInfo=socket={0}/munge.socket
StateSaveLocation={0}/state
SlurmdSpoolDir={0}/spool
SlurmctldPidFile={0}/slurmctld.pid
SlurmdPidFile={0}/slurmd.pid
SlurmctldLogFile={0}/slurmctld.log
SlurmdLogFile={0}/slurmd.log
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_interval=1
NodeName=localhost CPUs=8 RealMemory=16000
PartitionName=main Nodes=ALL Default=YES
"""
START_SLURM = """
export SLURM_CONF=$PWD/slurm.conf
mungekey --keyfile munge.key
munged --force --key-file munge.key --socket $PWD/munge.socket --pid-file $PWD/munge.pid \\
  --log-file $PWD/munge.log --seed-file $PWD/munge.seed
slurmctld
slurmd
until sinfo -h -o %t | grep -q idle; do sleep 0.2; done
"""


def isolated(folder, script, needs=None, code=0):
    require_namespaces()
    if needs and not shutil.which(needs):
        pytest.skip(f"{needs} is not installed")
    alone = shlex.split("unshare --net --uts --pid --fork --kill-child --mount-proc sh -ec")
    path = f"{os.path.dirname(PARASOL)}:{os.environ['PATH']}"
    done = subprocess.run(
        [*alone, OWN_HOST + script],
        cwd=folder,
        env={**os.environ, "PATH": path},
        capture_output=True,
        text=True,
        timeout=PATIENCE,
    )
    assert done.returncode == code, done.stderr
    return done


def under_slurm(folder, script):
    (folder / "slurm.conf").write_text(SLURM_CONF.format(folder))
    return isolated(folder, START_SLURM + script, needs="slurmctld")


def assert_three_trained(path):
    run = Run(path)
    assert (run.status, run.config["nodes"]) == ("finished", 2)
    assert run.attrs["membership"].count("joined") == 2
    assert not path.with_suffix(".h5.head").exists()
    assert_replays(path)


@pytest.mark.parametrize("name", LAUNCHERS)
def test_one_line_runs_and_resumes_under_a_launcher(tmp_path, name):
    launch = LAUNCHERS[name]
    resume = f"{launch} parasol resume run.h5 --quiet --steps 80"
    script = f"{launch} {RUN} --steps 50 --keep-checkpoint\n{resume}"
    isolated(tmp_path, script, needs="mpirun" if name == "mpirun" else None)
    run = Run(tmp_path / "run.h5")
    assert list(run["workers/steps"]) == [80] * 6
    assert run.attrs["membership"].count("joined, with 2 workers") == 4
    assert_replays(run.path)


def test_mpich_passes_sigterm_on_and_the_run_resumes_from_its_checkpoint(tmp_path):
    script = f"""
    mpirun.mpich -n 3 {RUN} --lr 1e-5 --max-time 100 --checkpoint-every 1000 &
    until [ -f run.h5 ]; do sleep 0.05; done
    sleep 0.5
    kill -TERM $!
    wait $! || true
    cp run.h5 cut.h5
    mpirun.mpich -n 3 parasol resume run.h5 --quiet &
    while cmp -s run.h5 cut.h5; do sleep 0.05; done
    sleep 0.5
    kill -TERM $!
    wait $! || true
    """
    isolated(tmp_path, script, needs="mpirun.mpich")
    cut, run = Run(tmp_path / "cut.h5"), Run(tmp_path / "run.h5")
    assert (cut.status, cut.config["nodes"]) == ("interrupted", 2)
    assert 0 < cut.attrs["samples"] < run.attrs["samples"]
    # A run that had started over would have timed its commits anew.
    kept = len(cut["commits/time"])
    assert list(run["commits/time"][:kept]) == list(cut["commits/time"])
    assert run.attrs["membership"].count("joined") == 4


def test_two_torchrun_agents_meet_without_a_shared_folder(tmp_path, certs):
    agent = f"{TORCHRUN} --nnodes 2 --master-addr 10.77.1.1 --master-port 29500"
    script = f"""
    mkdir other
    (cd other && {agent} --node-rank 1 --nproc-per-node 2 {RUN} --certs {certs}) &
    {agent} --node-rank 0 --nproc-per-node 1 {RUN} --certs {certs}
    wait $!
    """
    isolated(tmp_path, script)
    assert_three_trained(tmp_path / "run.h5")


def test_srun_and_the_example_batch_script(tmp_path):
    example = ROOT / "experiments/examples/nodes/train.sbatch"
    script = f"""
    srun -n 3 {RUN}
    if srun -n 3 {RUN} 2>refusals; then exit 1; fi
    sbatch --wait -n 3 --wrap '{RUN.replace("run.h5", "alone.h5")}'
    sbatch --wait --nodes 1 --ntasks-per-node 3 --cpus-per-task 1 {example} --max-commits 40
    srun -n 3 parasol resume adag.h5
    """
    under_slurm(tmp_path, script)
    assert_three_trained(tmp_path / "run.h5")
    assert (tmp_path / "refusals").read_text().count("run.h5 exists") == 3
    assert Run(tmp_path / "alone.h5").config["clock"] == "sim"
    assert_three_trained(tmp_path / "adag.h5")


def test_a_shell_from_srun_is_one_process_and_can_start_ranks(tmp_path):
    (tmp_path / "ranks.sh").write_text(f"{RUN}; true")
    (tmp_path / "typed.sh").write_text(
        f"{RUN.replace('run.h5', 'alone.h5')}\nsrun --overlap -n 3 sh ranks.sh"
    )
    (tmp_path / "shell.sh").write_text('[ "$SLURM_PROCID" != 0 ] || sh -e typed.sh')
    under_slurm(tmp_path, "script -qec 'srun -n 3 --pty sh shell.sh' /dev/null")
    assert Run(tmp_path / "alone.h5").config["clock"] == "sim"
    assert_three_trained(tmp_path / "run.h5")


def test_slurm_runs_a_sweeps_job_array(tmp_path):
    script = """
    parasol sweep --problem beale --steps 20 --seed 1..12 --threads 1 --out sweep --slurm
    cd sweep && sbatch --wait sweep.sbatch
    """
    under_slurm(tmp_path, script)
    assert len(list(tmp_path.glob("sweep/slurm-*_*.out"))) > 1
    assert [Run(path).status for path in tmp_path.glob("sweep/**/*.h5")] == ["finished"] * 12
