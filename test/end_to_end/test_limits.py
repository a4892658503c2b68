"""What is too large is refused at once, without first taking the memory that it would need."""

import resource

import pytest

from support.cli import Run, parasol, refusal, rule_names

pytestmark = pytest.mark.needs_plain_build

MIB = 2**20
PROBLEM = 'problem = "beale"\n'
LONG_RANGE = "{from = 1, to = 100000, count = 100000}"


def caps():
    """CPU time, unlike wall time, does not depend on what else the machine is doing."""
    resource.setrlimit(resource.RLIMIT_DATA, (512 * MIB, 512 * MIB))
    resource.setrlimit(resource.RLIMIT_CPU, (10, 10))


def refused(folder, command, text):
    (folder / "big.toml").write_text(text)
    return refusal(folder, command, "big.toml --out out", preexec_fn=caps)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("run --problem beale --workers 100001", "<= 100000"),
        ("run --problem beale --workers 1e18", "<= 100000"),
        ("run --problem tridiagonal:10000 --workers 5000", "use fewer --workers"),
        ("run --problem beale --workers 100000", "use fewer --workers"),
        ("run --problem beale --threads 1025", "<= 1024"),
        ("run /dev/zero", "larger than 4194304 bytes"),
        ("sweep --problem beale --seed 0..100000", "up to 100000 numbers"),
        ("sweep --problem beale --seed 1..1000 --steps 1..101", "over 100000 runs"),
        ("sweep --problem beale --seed " + "1..99999," * 5000 + "0", "over 100000 runs"),
        ("sweep --problem beale" + " --seed 1..99999" * 5000, "over 100000 runs"),
    ],
    ids=lambda value: value[:60],
)
def test_flags_beyond_a_limit_are_refused(tmp_path, flags, message):
    assert message in refusal(tmp_path, flags, "--out out", preexec_fn=caps)


@pytest.mark.parametrize("command", ["run", "sweep"])
@pytest.mark.parametrize(
    "text",
    [
        "a" + ".a" * MIB + " = 1",
        "[a" + ".a" * MIB + "]",
        "[[" + "'a' . " * (MIB // 2) + "a]]",
        "start = " + "[" * MIB,
        "rule = " + "{a = " * (MIB // 2),
        'rule = {a = """x"""", b' + ".b" * MIB + " = 1}",
        "a" + ".a" * 16 + " = 1",
        "start = " + "[" * 17 + "]" * 17,
    ],
    ids=lambda text: text[:26],
)
def test_deep_nesting_is_refused_with_its_line(tmp_path, command, text):
    assert "line 2: keys or brackets nest over 16 deep" in refused(
        tmp_path, command, PROBLEM + text
    )


@pytest.mark.parametrize("text", ["a" + ".a" * 15 + " = 1", "start = " + "[" * 16 + "]" * 16])
def test_nesting_at_the_limit_reaches_the_other_checks(tmp_path, text):
    message = refused(tmp_path, "run", PROBLEM + text)
    assert "unknown key" in message or "give a plain value" in message


@pytest.mark.parametrize("quote", ['"', "'", '"""', "'''"])
def test_strings_comments_and_lists_do_not_count_as_nesting(tmp_path, train, images, quote):
    folder = images(30).folder.rename(tmp_path / ("[.{" * 20))
    (tmp_path / "run.toml").write_text(
        f"# it's {'[.' * 20}\ndata = {quote}{folder}{quote}\n"
        f"workers = 20\ncluster.speeds = {[1.5] * 20}\n"
    )
    assert train(tmp_path / "run.toml").config["data"]["name"] == str(folder)


def test_a_config_may_have_4_mib_and_no_more(tmp_path):
    text = PROBLEM.ljust(4 * MIB, "#")
    assert "larger than 4194304 bytes" in refused(tmp_path, "run", text + "#")
    (tmp_path / "big.toml").write_text(text)
    parasol("run big.toml --steps 1 --out run.h5", cwd=tmp_path)
    assert Run(tmp_path / "run.h5").status == "finished"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f"[grid]\nseed = {LONG_RANGE}\nsteps = {LONG_RANGE}", "over 100000 runs"),
        ("[grid]\nseed = {from = 1, to = 1e9, count = 1e9}", "a count from 2 to 100000"),
        ("[random]\ndraws = 1e12\nlr = [1, 2]", "over 100000 runs"),
        (
            f"[grid]\nseed = {LONG_RANGE}\n[random]\ndraws = 100000\nlr = [1, 2]",
            "over 100000 runs",
        ),
        (
            "".join(f"[for.{rule}.grid]\nseed = {LONG_RANGE}\n" for rule in rule_names()),
            "over 200000 values",
        ),
        ("[grid]\nseed = [" + "1," * MIB + "]", "over 200000 values"),
        (
            f"workers = 5000\ncluster.speeds = {[1.25] * 5000}\n[grid]\nseed = {LONG_RANGE}",
            "over 64 MiB",
        ),
        (
            f"[grid]\nlr = [1, 2]\n[tune]\naxes = ['lr']\nseeds = {list(range(1, 60000))}",
            "over 100000 trials",
        ),
    ],
    ids=["product", "range", "draws", "both", "own axes", "list", "long settings", "trials"],
)
def test_a_sweep_beyond_a_limit_is_refused(tmp_path, text, message):
    assert message in refused(tmp_path, "sweep", PROBLEM + text)
