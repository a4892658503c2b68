"""Runs Parasol on this machine's GPUs, compares it with the CPU, and prints one report."""

import argparse
import contextlib
import io
import os
import sys
import tempfile
import time
import warnings
from pathlib import Path

# PyTorch says so if NumPy is missing, and calls TorchScript deprecated.
warnings.simplefilter("ignore")

from .bundle import write_bundle  # noqa: E402
from .checks import CHECKS  # noqa: E402
from .rig import CheckError, Rig, SkipError  # noqa: E402

ALL_PASSED, SOME_FAILED, NO_GPU = 0, 1, 77


def report(rig: Rig, names: list[str]) -> int:
    print(rig.parasol("--version").splitlines()[0], rig.parasol("devices"), sep="\n")
    verdicts = []
    began = time.monotonic()
    for name in names:
        started = time.monotonic()
        try:
            rig.seconds_left()
            # parasol.run passes each run's summary on. What failed is in its exception.
            with contextlib.redirect_stderr(io.StringIO()):
                verdict, finding = "passed", CHECKS[name](rig)
        except SkipError as reason:
            verdict, finding = "skipped", str(reason)
        except (CheckError, RuntimeError) as error:
            verdict, finding = "FAILED", str(error)
        verdicts.append(verdict)
        finding = finding.strip().replace("\n", "\n" + " " * 28)
        print(f"{name:<12}{verdict:<8}{time.monotonic() - started:>4.0f} s  {finding}", flush=True)
    counts = [f"{verdicts.count(word)} {word.lower()}" for word in ("passed", "skipped", "FAILED")]
    print(f"\n{', '.join(counts)}, in {time.monotonic() - began:.0f} s")
    if "FAILED" in verdicts:
        return SOME_FAILED
    if not rig.gpus:
        print("There is no GPU, so this shows nothing about the GPU path.")
    return ALL_PASSED if rig.gpus else NO_GPU


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="gpu-check",
        description=__doc__,
        epilog="Exits with 0 if all passed, 1 if a check failed, and 77 if there is no GPU.",
    )
    parser.add_argument("--home", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--libraries", help=argparse.SUPPRESS)
    parser.add_argument("--only", choices=CHECKS, action="append", help="default: all")
    parser.add_argument(
        "--seconds",
        type=float,
        default=540,
        help="after which the checks that are left fail, and the report ends (default: 540)",
    )
    parser.add_argument(
        "--bundle",
        type=Path,
        nargs="?",
        const=Path("gpu-check.tar.gz"),
        metavar="FILE",
        help="run nothing, and pack all but libtorch and CUDA (default: gpu-check.tar.gz)",
    )
    arguments = parser.parse_args()
    home = arguments.home.resolve()
    if arguments.libraries:
        # For the programs alone: this Python has its own, which may be newer than a bundle's.
        paths = [arguments.libraries, *filter(None, [os.environ.get("LD_LIBRARY_PATH")])]
        os.environ["LD_LIBRARY_PATH"] = ":".join(paths)
    if arguments.bundle:
        if not arguments.bundle.parent.is_dir() or arguments.bundle.is_dir():
            parser.error(f"cannot write {arguments.bundle}: name a file in a folder that exists")
        print(write_bundle(home, arguments.bundle))
        return 0
    with tempfile.TemporaryDirectory() as folder:
        rig = Rig(home, Path(folder), arguments.seconds)
        try:
            return report(rig, arguments.only or list(CHECKS))
        except CheckError as error:
            print(f"Parasol does not start here: {error}", file=sys.stderr)
            return SOME_FAILED


sys.exit(main())
