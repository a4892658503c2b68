"""Which GPUs a run takes, and what it says when it cannot."""

import json
import os
import re
import subprocess

import pytest

from support.cli import ROOT, Run, parasol, refusal


@pytest.fixture
def small(images):
    return ("--model mlp:8 --batch-size 5 --data", images(60).folder)


def test_a_gpu_that_is_absent_is_refused_with_the_reason(machine, small, tmp_path):
    def complaint(devices, *flags):
        return refusal(tmp_path, "run", *(flags or small), f"--devices {devices} --out a.h5")

    assert "there is no GPU 3, only cuda:0,1,2" in complaint("cuda:0,3")
    machine.setenv("CUDA_VISIBLE_DEVICES", "")
    assert 'shows none under CUDA_VISIBLE_DEVICES=""' in complaint("cuda")
    assert "needs a GPU" in complaint("cuda", "--problem beale")


def test_without_a_driver_cuda_is_refused_and_auto_takes_the_cpu(small, train, tmp_path):
    if "no NVIDIA driver" not in parasol("devices").stdout:
        pytest.skip("this machine has a driver")
    assert "no NVIDIA driver is installed" in refusal(tmp_path, "run --devices cuda --out a.h5")
    run = train(*small, "--devices auto")
    assert run.config["devices"] == "cpu"
    assert "peak_device_bytes" not in run.attrs
    run.assert_same_bits(train(*small), ["weights"])


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--devices gpu", "give cpu, cuda, auto or GPUs"),
        ("--devices cuda:", "give cpu, cuda, auto or GPUs"),
        ("--devices cuda:-1", "give cpu, cuda, auto or GPUs"),
        ("--devices cuda:0,,1", "give cpu, cuda, auto or GPUs"),
        ("--devices cuda:1,1", "names GPU 1 twice"),
        ("--devices cuda:2", "is sm_75, and this build needs sm_80"),
        ("--devices cuda:0 --server-device cuda:1", "not among the devices, cuda:0"),
        ("--server-device cuda", "not among the devices, cpu"),
        ("--devices cuda:0,1 --server-device cuda:0,1", "one GPU"),
        ("--devices cuda:0 --problem beale", "computed on the CPU"),
        ("--precision bf16 --problem beale", "no effect on an analytic problem"),
        ("--precision half", "bf16"),
    ],
)
def test_bad_device_settings_are_refused(machine, tmp_path, flags, words):
    machine.install({}, {}, {"capability": 75})
    assert words in refusal(tmp_path, "run", flags, "--out a.h5")


def test_a_build_without_the_module_says_so(machine, small, train, tmp_path):
    machine.setenv("PARASOL_CUDA_MODULE", str(tmp_path / "absent.so"))
    assert "cannot use GPUs" in refusal(tmp_path, "run --devices cuda --out a.h5")
    assert "cannot use GPUs" in parasol("devices").stdout
    assert train(*small, "--devices auto").config["devices"] == "cpu"


def test_an_old_driver_is_refused_and_auto_takes_the_cpu(machine, small, train, tmp_path):
    machine.setenv("MOCK_DRIVER", "12080")
    complaint = refusal(tmp_path, "run --devices cuda --out a.h5")
    assert "supports CUDA 12, and this libtorch needs 13" in complaint
    assert train(*small, "--devices auto").config["devices"] == "cpu"


def test_devices_lists_free_memory_and_auto_skips_the_busy(machine, small, train):
    machine.install({"active": 90}, {"others": 1000}, {"others": 7000}, {})
    rows = [line.split() for line in parasol("devices").stdout.splitlines()[1:]]
    assert [(row[0], row[4], row[-1]) for row in rows] == [
        ("cuda:0", "8", "busy"),
        ("cuda:1", "7", "idle"),
        ("cuda:2", "1", "busy"),
        ("cuda:3", "8", "idle"),
    ]
    assert train(*small, "--devices auto").config["devices"] == "cuda:1,3"
    assert machine.slots() == {1, 3}


def test_numbers_count_within_the_visible_gpus(machine, small, train):
    machine.setenv("CUDA_VISIBLE_DEVICES", "2,0")
    assert train(*small, "--devices cuda:0").attrs["cards"] == "Mock 2"
    assert machine.slots() == {2}


def test_workers_spread_evenly_with_a_stream_for_each_thread(machine, small, train):
    flags = "--devices cuda:2,0 --server-device cpu --workers 6 --threads 2 --epochs 20"
    train(*small, flags, "--retire --eval-every 0")
    assert machine.slots() == {0, 2}
    own = [stream for stream in machine.streams() if stream["stream"] != 0]
    work = {slot: [s["work"] for s in own if s["slot"] == slot] for slot in (0, 2)}
    assert all(len(streams) <= 2 for streams in work.values())
    # The first GPU also evaluates.
    assert 1 <= sum(work[2]) / sum(work[0]) < 1.3


def test_a_resumed_run_touches_only_its_own_gpus(machine, small, train):
    machine.install({"active": 90}, {}, {"active": 90})
    run = train(*small, "--devices auto --max-commits 5 --keep-checkpoint")
    machine.install({}, {}, {})
    parasol("resume", run.path, "--max-commits 10")
    assert machine.slots() == {1}
    parasol("resume", run.path, "--max-commits 15 --devices cuda:2")
    assert machine.slots() == {2}
    machine.install()
    parasol("resume", run.path, "--max-commits 20 --devices cpu")
    assert len(Run(run.path).table("commits")) == 20


def test_a_sweep_forks_before_any_gpu_starts_and_knows_no_gpu_numbers(machine, images, tmp_path):
    def sweep(gpu):
        text = f'[grid]\ndevices = ["cpu", "cuda:{gpu}"]\nrule = ["agn", "adag"]\n'
        (tmp_path / "sweep.toml").write_text(text)
        model = "--model mlp:8 --model.dropout 0.1 --data"
        parasol("sweep", tmp_path / "sweep.toml", model, data, "--out", tmp_path / "out")
        return {path: path.stat().st_mtime_ns for path in (tmp_path / "out").rglob("*.h5")}

    data = images(60).folder
    first = sweep(1)
    assert sorted(Run(path).config["devices"] for path in first) == ["cpu"] * 2 + ["cuda:1"] * 2
    assert sweep(2) == first


def test_a_sweep_under_auto_stays_on_its_kind_of_device(machine, images, tmp_path):
    def sweep(out, seeds, code=0):
        (tmp_path / "sweep.toml").write_text(f'devices = "auto"\n[grid]\nseed = {seeds}\n')
        words = (tmp_path / "sweep.toml", "--model mlp:8 --data", data, "--out", tmp_path / out)
        said = parasol("sweep", *words, code=code).stderr
        return sorted(Run(p).config["devices"] for p in (tmp_path / out).rglob("*.h5")), said

    data = images(60).folder
    machine.install({})
    assert sweep("gpu", [1, 2])[0] == ["cuda:0"] * 2
    machine.install({"active": 90})
    assert sweep("gpu", [1, 2])[0] == ["cuda:0"] * 2
    devices, said = sweep("gpu", [1, 2, 3], code=2)
    assert devices == ["cuda:0"] * 2
    assert "none is idle" in said
    assert sweep("cpu", [1])[0] == ["cpu"]
    machine.install({})
    assert sweep("gpu", [1, 2, 3])[0] == ["cuda:0"] * 3
    devices, said = sweep("cpu", [1, 2])
    assert devices == ["cpu"] * 2
    assert "auto stays there" in said


def test_each_thread_counts_with_its_workspace(machine, small):
    listing = parasol("check", *small, "--devices cuda:0 --workers 12 --threads 10").stdout
    # PyTorch's notes on CUDA give 32 MiB for a handle and stream on sm_90.
    assert 10 * 32 <= float(re.search(r"workspaces ([\d.]+) MB", listing)[1]) / 1.048576 <= 10 * 36


def test_a_run_that_cannot_fit_is_refused_with_its_parts(machine, images, tmp_path):
    machine.install({}, {"total": 4000, "others": 3000})
    flags = "--model mlp:2000,2000 --workers 20 --threads 2 --devices cuda:1 --out a.h5 --data"
    complaint = refusal(tmp_path, "run", flags, images(60).folder)
    assert "on cuda:1 (Mock 1)" in complaint
    assert "others hold 3 GB of its 4 GB" in complaint
    # 20 workers, each with Adam's two moments of 4,042,003 weights.
    assert "optimizer state 647 MB" in complaint
    assert "fewer --workers" in complaint


@pytest.mark.parametrize("model", ["mlp:300,300", "mlp:300,300 --model.dropout 0.1"])
def test_running_out_is_explained_and_the_run_resumes_exactly(machine, images, train, model):
    flags = (
        f"--model {model} --workers 4 --devices cuda:1 --data",
        images(60).folder,
    )
    whole = train(*flags, "--max-commits 12")
    run = train(*flags, "--max-commits 6 --keep-checkpoint")
    # 6 MB are left. Four workers' replicas, pulls and two moments of 96,303 weights take 6.2.
    machine.setenv("MOCK_LATE_MB", "7994")
    complaint = parasol("resume", run.path, "--max-commits 12 --quiet", code=1).stderr
    assert re.search(
        r"cuda:1 \(Mock 1\) is out of memory. Of its 8 GB, this run holds .* MB, and others "
        r"and CUDA itself 7.99 GB.*"
        r"\(replicas .*, optimizer state .*, activations .*, server .*\): use ",
        complaint,
    )
    machine.setenv("MOCK_LATE_MB", "0")
    parasol("resume", run.path, "--max-commits 12")
    Run(run.path).assert_same_bits(whole, ["weights", "steps"])


def test_the_plan_covers_the_peak_which_ignores_the_data_and_the_length(machine, images, train):
    """A peak varies by a few copies of the model, with how far the compute thread runs ahead."""
    flags = "--workers 6 --threads 1 --batch-size 20 --devices cuda:0"
    flags += " --data.eval-subset 50 --eval-every 0 --data"
    folders = [images(count).folder for count in (600, 6000)]

    def peaks(model):
        return [train(flags, data, "--model", model).attrs["peak_device_bytes"] for data in folders]

    listing = parasol("check", flags, folders[0], "--model mlp:400,400").stdout
    sizes = re.search(r"cuda:0 +about ([\d.]+) MB.*workspaces ([\d.]+) MB", listing)
    # The mock has no cuBLAS.
    planned = 1e6 * (float(sizes[1]) - float(sizes[2]))
    assert all(0.6 * planned < peak < planned for peak in peaks("mlp:400,400"))
    # This model has 652 bytes. The longer run has 86,400 more bytes of pixels, and 270 more steps.
    short, long = peaks("mlp:8")
    assert long - short < 40_000


@pytest.mark.parametrize(
    ("flags", "gpus"),
    [
        ("--devices cuda --precision bf16", 1),
        ("--devices auto", 1),
        ("--devices cuda:0,2 --server-device cpu", 3),
    ],
)
def test_a_job_array_is_planned_without_a_gpu_and_asks_for_some(
    machine, images, tmp_path, flags, gpus
):
    def identities():
        manifest = json.loads((tmp_path / "out/sweep.json").read_text())
        return [run["identity"] for run in manifest["runs"]]

    machine.install()
    sweep = ("sweep --model mlp:8 --max-commits 2 --data", images(60).folder, flags)
    parasol(*sweep, "--slurm --out out", cwd=tmp_path)
    script = tmp_path / "out/sweep.sbatch"
    assert f"#SBATCH --gres=gpu:{gpus}\n" in script.read_text()
    planned = identities()
    machine.install(*[{}] * gpus)
    subprocess.run(["sh", script], check=True, timeout=120)
    assert identities() == planned
    (path,) = tmp_path.glob("out/runs/*.h5")
    assert Run(path).config["devices"].startswith("cuda:0")


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--devices cuda --problem beale", "computed on the CPU"),
        ("--devices gpu", "devices cannot be 'gpu'"),
        ("--devices cuda:0 --server-device cuda:1", "not among the devices"),
    ],
)
def test_a_job_array_with_bad_devices_is_refused(machine, images, tmp_path, flags, words):
    machine.install()
    data = () if "problem" in flags else ("--data", images(60).folder)
    assert words in refusal(tmp_path, "sweep --slurm --out out", flags, *data)


def test_the_cuda_image_fails_without_nvcc(tmp_path):
    stage = (ROOT / "Dockerfile").read_text().split("AS tools-cuda")[1].split("\nFROM")[0]
    (tmp_path / "CMakeLists.txt").write_text(
        f"""cmake_minimum_required(VERSION 3.25)
        project(image NONE)
        add_library(LibTorch::cuda INTERFACE IMPORTED)
        set(CMAKE_FIND_ROOT_PATH "{tmp_path}")
        set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM ONLY)
        include("{ROOT}/cmake/Cuda.cmake")
        """
    )

    def configure(build, value):
        return subprocess.run(
            ["cmake", "-G", "Ninja", "-S", tmp_path, "-B", tmp_path / build],
            env={**os.environ, "PARASOL_CUDA": value},
            capture_output=True,
            text=True,
        )

    assert configure("usual", "").returncode == 0
    image = configure("image", re.search(r"^ENV .*PARASOL_CUDA=(\w+)", stage, re.MULTILINE)[1])
    assert image.returncode != 0
    assert "nvcc is not found" in image.stderr
