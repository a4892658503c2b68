import pytest

from support.cli import Run, parasol, refusal

REFUSALS = [
    ("--wrokers 4", "did you mean '--workers'"),
    ("--work 4", "unknown flag '--work'"),
    ("-w 4", "unknown flag '-w'"),
    ("--gamma 1", "--rule.gamma"),
    ("--workers", "--workers"),
    ("--rule adga", "did you mean 'adag'"),
    ("--optimizer adamm", "did you mean 'adam'"),
    ("--rule agn --rule.gamma 1", "rule agn does not take rule.gamma"),
    ("--rule easgd --rule.alpha 0.1 --rule.rho 5", "give only one"),
    ("--rule sync --window 5", "window 5 has no effect"),
    ("--optimizer.momentum 0.9", "optimizer adam does not take optimizer.momentum"),
    ("--optimizer sgd --optimizer.nesterov", "add --optimizer.momentum"),
    ("--workers 0", "workers cannot be '0': give a whole number >= 1"),
    ("--window 1.5", "whole number"),
    ("--lr -1", "lr cannot be '-1'"),
    ("--lr nan", "lr cannot be 'nan'"),
    ("--rule adag --rule.gamma 0", "give a number > 0"),
    ("--target 90", "from 0 to 1"),
    ("--target 0.9 --eval-every 0", "only checked at evaluations"),
    ("--model mlp:10,,3", "layer size"),
    ("--model resnet", "unknown model"),
    ("--model mlp:1000000,1000000", "use a smaller model"),
    ("--model mlp:5000,5000 --workers 50000", "use fewer --workers"),
    ("--model resnet20:64 --batch-size 60000 --threads 64 --workers 64", "a lower --batch-size"),
    ("--data fashion_mnist", "did you mean 'fashion-mnist'"),
    ("--data .", "has no train-images"),
    ("--data.shares 1,2", "2 numbers for 4 workers"),
    ("--workers 60001", "cannot share 60000"),
    ("--steps 5 --retire", "retire has no effect"),
    ("--from a.h5", "did you mean '--cluster.from'"),
    ("--rule my-own", "add the --plugin"),
    ("--noise 1", "without a problem"),
    ("--problem beal", "did you mean 'beale'"),
    ("--problem tridiagonal", "needs a size"),
    ("--problem beale --start=1,2,3", "3 numbers"),
    ("--problem beale --epochs 2", "whose budget is steps"),
    ("--problem beale --batch-size 2", "on an analytic problem"),
    ("--problem beale --schedule cosine --max-time 5", "add --schedule.samples"),
    ("--schedule step", "add --schedule.every"),
    ("--schedule.factor 0.5", "under schedule constant"),
    ("--clock real --cluster.latency 1", "under the real clock"),
    ("--clock real --cluster.jitter 0.1", "under the real clock"),
    ("--clock real --cluster slow-link", "under the real clock"),
    ("--cluster.sigma 1", "on constant step times"),
    ("--cluster.straggler-slowdown 3", "straggler-chance is 0"),
    ("--cluster.speeds 1,2", "2 numbers for 4 workers"),
    ("--cluster.crash 4@1", "a worker from 0 to 3"),
    ("--cluster.pause 0@2..1", "rising seconds"),
    ("--cluster.join 0@2 --cluster.crash 0@1", "overlap"),
    ("--cluster.from nowhere.csv", "cannot read nowhere.csv"),
    ("nowhere.toml", "cannot read nowhere.toml"),
    ("a.toml b.toml", "unexpected 'b.toml'"),
]


@pytest.mark.parametrize(("flags", "message"), REFUSALS)
def test_bad_flag_is_refused(tmp_path, flags, message):
    assert message in refusal(tmp_path, "run", flags, "--out run.h5")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\nwindwo = 2", "line 2: unknown key 'windwo': did you mean 'window'"),
        ('[rule]\nname = "adag"\ngama = 2', "did you mean 'rule.gamma'"),
        ('[rule]\nname = "agn"\nworkers = 2', "above the first"),
        ("", "holds no settings"),
        ("rule = agn", "straight quotes"),
        ('rule = "adag"\n[rule]\ngamma = 2', "name ="),
        ("workers = 2026-01-01", "plain value"),
        ("workers = true", "whole number"),
        ('rule = "a\\nb"', "unknown rule"),
    ],
)
def test_bad_config_is_refused(tmp_path, text, message):
    (tmp_path / "run.toml").write_text(text)
    assert message in refusal(tmp_path, "run run.toml --out run.h5")


@pytest.mark.parametrize("suffix", ["", ".gz"])
def test_cut_idx_file_is_refused(tmp_path, images, suffix):
    file = images(50, suffix=suffix).folder / f"t10k-images-idx3-ubyte{suffix}"
    file.write_bytes(file.read_bytes()[:-20])
    message = refusal(tmp_path, "run --out run.h5 --data", file.parent)
    assert f"{file} is cut short" in message


def test_output_is_only_replaced_by_force_and_good_input(tmp_path):
    (tmp_path / "run.h5").write_text("precious")
    assert "--force" in refusal(tmp_path, "run --problem beale --out run.h5")
    refusal(tmp_path, "run --problem beale --start=1 --out run.h5 --force")
    assert "create the folder" in refusal(tmp_path, "run --problem beale --out no/run.h5")
    assert "not a file's name" in refusal(tmp_path, "run --problem beale --out . --force")
    assert "add --out" in refusal(tmp_path, "run --problem beale")
    parasol("run --problem beale --out run.h5 --force", cwd=tmp_path)
    assert Run(tmp_path / "run.h5").status == "finished"


def test_other_commands_refuse_what_is_no_run(tmp_path):
    (tmp_path / "text.h5").write_text("text")
    assert "did you mean 'resume'" in refusal(tmp_path, "resmue")
    assert "did you mean 'agn'" in refusal(tmp_path, "rules agm")
    assert "no run file" in refusal(tmp_path, "resume run.h5")
    assert "not a whole Parasol run file" in refusal(tmp_path, "resume text.h5")
    assert "not a whole Parasol run file" in refusal(tmp_path, "replay text.h5 --out again.h5")
