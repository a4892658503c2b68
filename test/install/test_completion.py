"""Tab, pressed in a real shell on a terminal."""

import os
import pty
import re
import select
import shlex
import shutil
import subprocess

import pytest

from support.cli import PATIENCE, parasol, rule_names
from support.installing import Verbatim

TYPED = {
    "parasol repro": "parasol reproduce",
    "parasol run --rule ringm": "parasol run --rule ringmaster",
    "parasol run --clock=re": "parasol run --clock=real",
    "parasol run --rule.gam": "parasol run --rule.gamma",
    "parasol sweep --dry": "parasol sweep --dry-run",
    "parasol sweep --batch": "parasol sweep --batch-size",
    "parasol plot --smo": "parasol plot --smooth",
    "parasol plot --kind heat": "parasol plot --kind heatmap",
    "parasol setup --torch": "parasol setup --torch-index",
    "parasol resume some": "parasol resume something.h5",
}


def read_until(terminal, pattern):
    text = ""
    while not (found := re.search(pattern, text)):
        assert select.select([terminal], [], [], PATIENCE)[0], text
        text += os.read(terminal, 4096).decode(errors="replace")
    return found


@pytest.mark.parametrize("shell", ["bash --norc", "zsh -f"])
def test_tab_completes_commands_flags_choices_and_files(user, shell):
    if not shutil.which(shell.split()[0]):
        pytest.skip(f"needs {shell.split()[0]}")
    (user.home / "something.h5").touch()
    share = shlex.quote(str(user.prefix / "share"))
    start = {
        "bash": f"source {share}/bash-completion/completions/parasol",
        "zsh": f"fpath+=({share}/zsh/vendor-completions); autoload compinit; compinit -u",
    }[shell.split()[0]]
    terminal, other_end = pty.openpty()
    path = f"{user.program.parent}:{os.environ['PATH']}"
    process = subprocess.Popen(
        ["setsid", "--ctty", *shell.split(), "-i"],
        stdin=other_end,
        stdout=other_end,
        stderr=other_end,
        cwd=user.home,
        env=user.environment | {"PATH": path, "TERM": "xterm", "EDITOR": "", "VISUAL": ""},
    )
    try:
        os.write(terminal, f"{start}; echo ready$((1+1))\n".encode())
        read_until(terminal, "ready2")
        for typed, completed in TYPED.items():
            # Ctrl-A goes to the line's start, to print the line rather than run it.
            os.write(terminal, f"{typed}\t end\x01echo line$((1+1)) \n".encode())
            assert read_until(terminal, r"line2 (.*) end")[1] == completed
    finally:
        process.kill()
        process.wait()
        os.close(terminal)
        os.close(other_end)


def test_every_command_and_rule_is_offered(user):
    def offered(*words):
        script = (
            'eval "$("$0" completion bash)"; _parasol_candidates "$0" "$@"; echo $_parasol_words'
        )
        return set(
            user.run(
                "bash -c", Verbatim(script), user.program, *map(Verbatim, words)
            ).stdout.split()
        )

    commands = re.findall(r"^  ([a-z-]+)  ", parasol("--help").stdout, re.M)
    assert offered("", "parasol", "") >= {"run", "doctor", *commands}
    assert offered("run", "--rule", "") >= set(rule_names())
