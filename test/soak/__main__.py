import argparse
import random
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

from soak.cases import draw
from soak.faults import Disk
from soak.trial import Trial, TrialError
from soak.watching import Hang

MOST_DRAWS = 20
MOUNT = 'mount -t tmpfs -o size=64m soak "$0" && exec "$@"'


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="scripts/soak",
        description="Kills random runs and fills their disk, resumes them, and checks the results.",
    )
    add = parser.add_argument
    add("--cases", type=int, default=200, help="how many (default 200)")
    add("--seed", type=int, default=0, help="decides all cases (default 0)")
    add("--case", type=int, action="append", help="only this one; may be repeated")
    add("--repeat", type=int, default=1, help="tries of each case, since timing varies")
    add("--patience", type=float, default=60, help="seconds after which a process hangs")
    add("--keep", type=Path, default=Path("soak-failures"), help="for the files of failed cases")
    add("--own-disk", type=Path, help=argparse.SUPPRESS)
    return parser.parse_args()


def passes(number: int, options: argparse.Namespace, disk: Disk, counts: Counter[str]) -> bool:
    dice = random.Random(f"{options.seed}/{number}")
    try:
        for _ in range(MOST_DRAWS):
            trial = Trial(draw(dice), disk, options.patience)
            if trial.is_accepted():
                break
        else:
            raise TrialError(f"{MOST_DRAWS} draws in a row are refused")
        trial.carry_out()
    except (TrialError, Hang) as error:
        kept = options.keep / f"{options.seed}-{number}"
        shutil.rmtree(kept, ignore_errors=True)
        shutil.copytree(trial.folder, kept)
        print(f"case {number} FAILED: {error}", *trial.log, sep="\n  ")
        print(f"  files: {kept}")
        print(f"  again: scripts/soak --seed {options.seed} --case {number} --repeat 10")
        return False
    counts.update(trial.counts)
    print(f"case {number} passed: {trial.case.command} {trial.case.flags}"[:120], flush=True)
    return True


def soak(options: argparse.Namespace, disk: Disk) -> int:
    if not disk.fillable:
        print("No private file system can be mounted here, so a quota stands in for a full disk.")
    numbers = [n for n in options.case or range(options.cases) for _ in range(options.repeat)]
    counts: Counter[str] = Counter()
    failures = sum(not passes(number, options, disk, counts) for number in numbers)
    tally = ", ".join(f"{count} {name}" for name, count in sorted(counts.items()))
    print(f"{len(numbers) - failures} of {len(numbers)} cases passed, with {tally or 'no fault'}")
    return 1 if failures else 0


def main() -> int:
    options = parse_arguments()
    if options.own_disk:
        return soak(options, Disk(options.own_disk, own=True))
    with tempfile.TemporaryDirectory() as folder:
        # In a namespace, the mount needs no privilege and goes away with the process.
        mounted = ["unshare", "--map-root-user", "--mount", "sh", "-c", MOUNT, folder]
        if shutil.which("unshare") and not subprocess.call(
            [*mounted, "true"], stderr=subprocess.DEVNULL
        ):
            again = [sys.executable, "-m", "soak", *sys.argv[1:], "--own-disk", folder]
            return subprocess.call([*mounted, *again])
        return soak(options, Disk(Path(folder), own=False))


if __name__ == "__main__":
    sys.exit(main())
