import json
from pathlib import Path

import pytest

from halfseen import bandits

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"
SHORT = ("--horizon", 200, "--runs", 3)


def test_flags_a_file_and_python_agree(cli):
    text = 'means = [0.1, 0.05]\npolicy = ["klucb", "thompson"]\nhorizon = 9\nruns = 3\nseed = 4\n'
    Path("spec.toml").write_bytes(text.replace("\n", "\r\n").encode("utf-16"))
    flags = cli(
        "simulate", "--means", "0.1,0.05", "--policy", "klucb,thompson", *SHORT, "--seed", 4
    )
    python = bandits.simulate(
        bandits.Bernoulli([0.1, 0.05]), ["klucb", "thompson"], 200, 3, random_state=4
    )
    assert flags.table.equals(python)
    assert cli("simulate", "spec.toml", "--horizon", "2e2").table.equals(python)


@pytest.mark.parametrize(
    "policies",
    [
        "Policy = [{Name = 'UCB', Exploration = 0.5, LABEL = 'ucb'}]",
        "[[Policies]]\nname = 'ucb'\nexploration = 0.5\nlabel = 'ucb'",
        "[policies.ucb]\nexploration = 0.5",
    ],
)
def test_a_file_as_people_type_it(cli, policies):
    Path("s.toml").write_text(f"MEANS = '0.1, 0.5'\n{policies}", encoding="utf-8-sig")
    tuned = {"ucb": bandits.UCB(2, horizon=200, exploration=0.5)}
    expected = bandits.simulate(bandits.Bernoulli([0.1, 0.5]), tuned, 200, 3)
    assert cli("simulate", "s.toml", *SHORT).table.equals(expected)


def test_a_seed_of_zero_overrides_the_files(cli):
    Path("spec.toml").write_text("means = [0.1, 0.05]\nseed = 4\n")
    unseeded = cli("simulate", "--means", "0.1,0.05", *SHORT).table
    assert cli("simulate", "spec.toml", *SHORT, "--seed", 0).table.equals(unseeded)
    assert not cli("simulate", "spec.toml", *SHORT).table.equals(unseeded)


@pytest.mark.parametrize(
    ("flags", "setting"),
    [
        (["--means", "-1,0.5", "--sigma", 2, "--delay", 3, "--batch", 5], "arms"),
        (["--means", "1,2", "--family", "Poisson"], "arms"),
        (["--curve", "0,1,0.3"], "continuum"),
        (["--curve", "0,1", "--pool", 500], "pool"),
        (["--instance", "random-linear", "--size", 6, "--dimension", 2], "linear"),
        (["--instance", "gap"], "fair"),
        (["--actions", "a.csv", "--theta", "-1,1", "--bias", -0.3], "fair"),
        ([EXAMPLES / "simulate_arms.toml"], "arms"),
        ([EXAMPLES / "simulate_fair.toml"], "fair"),
    ],
)
def test_every_setting_runs_with_its_default_policies(cli, flags, setting):
    Path("a.csv").write_text("name,x,y,group\np,1,0,f\nq,0,1,m\nr,1,1,m\ns,0.5,0,m\n")
    table = cli("simulate", *flags, *SHORT, "--summary", "s.json").table
    summary = json.loads(Path("s.json").read_text())
    last = table.filter(step=200).sort("regret")
    assert summary["setting"] == setting and last.height > 1
    assert summary["policies"][0]["regret"] == pytest.approx(last["regret"][0])
    assert (summary["lower_bound_constant"] is None) == (setting in ("pool", "continuum"))


def test_the_report_has_the_bound_and_keeps_labels_as_text(cli):
    Path("s.toml").write_text(
        'means = [0.9, 0.5]\n[[policies]]\nname = "ucb"\nlabel = "<script>$x$"\n'
        '[[policies]]\nname = "imed"\nlabel = "arm"\n'
    )
    assert cli("simulate", "s.toml", *SHORT, "--report", "r.html").code == 0
    page = Path("r.html").read_text()
    assert page.count("<svg") == 3 and "lower bound" in page
    assert "<script>$" not in page and "&lt;script&gt;$x$" in page


def test_a_report_of_one_arm_one_step_and_one_run(cli):
    assert (
        cli("simulate", "--means", 1, "--horizon", 1, "--runs", 1, "--report", "r.html").code == 0
    )
    assert "One run says little" in Path("r.html").read_text()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("means = [0.1, 1.5]", "from 0 to 1, not 1.5"),
        ("means = [0.1", "not valid TOML"),
        ("means = 'many'", "numbers with commas"),
        ("means = [0.1]\nhorizn = 5", "Did you mean 'horizon'?"),
        ("means = [0.1]\ntheta = [1]", "theta doesn't go with means"),
        ("means = [0.1]\nfamily = 3", "family must be one of"),
        ("means = [0.1]\npolicies = 'best'", "must be one of auto"),
        ("means = [0.1]\npolicies = [{name = 'ucb', setting = 1}]", "no option 'setting'"),
        ("means = [0.1]\npolicies = [{name = 'ucb', n_arms = 4}]", "has 4 arms"),
        ("means = [0.1]\nruns = 2.5", "whole number"),
        ("means = [0.1]\nMeans = [0.2]", "'means' is given twice"),
        ("means = [0.1]\npolicy = 'ucb'\npolicies = 'med'", "'policies' is given twice"),
        ("means = [0.1]\nfamily = 'bernoulli'\nsigma = 2", "sigma goes with the gaussian"),
        ("means = [0.1]\npolicies = [{name = 'ucb', noise = 2}]", "no option 'noise'"),
        ("means = [0.1]\npolicies = [{name = 'ucb1', horizon = 9}]", "no option 'horizon'"),
        ("means = [0.1]\npolicies = [{name = 'med', random_state = 0}]", "no option"),
        ("means = [0.1]\npolicies = [{exploration = 1, name = 3}]", "needs its name"),
        ("means = [0.1]\n[[policies]]\nname = 'ucb'\nhorizon = 50", "above the first"),
        ("[simulation]\nmeans = [0.1]", "no [heading]"),
        pytest.param("a" + ".'b'.c" * 50_000 + " = 1", "too deeply", id="deep key"),
        pytest.param("means = " + "[" * 5_000, "too deeply", id="deep list"),
        pytest.param("means = [0.1]\nruns = 0x" + "f" * 5_000, "long number", id="long number"),
        ("horizon = 5", "exactly one of"),
        ("actions = [[1], [2]]", "need theta"),
        ("actions = 'missing.csv'\ntheta = [1]", "missing.csv"),
        ("actions = [[1], [2]]\ntheta = [1]\nbias = 1", "needs both"),
        ("actions = [[1], [-1]]\ntheta = [1]\ngroups = [1, -1]\nbias = 1", "can't be identified"),
        ("actions = [[1], [2]]\ntheta = [1]\ngroups = [[1], 2]\nbias = 1", "one label for each"),
    ],
)
def test_a_bad_file_is_named_with_the_cause(cli, text, message):
    Path("s.toml").write_text(text)
    outcome = cli("simulate", "s.toml")
    assert outcome.code == 2 and "s.toml" in outcome.err and message in outcome.err


def test_bad_numbers_in_a_flag(cli):
    outcome = cli("simulate", "--means", "0,1;0,2")
    assert outcome.code == 2 and "means takes numbers" in outcome.err
    assert "commas and no spaces" in cli("simulate", "--means", 0.1, 0.05).err


@pytest.mark.parametrize(("name", "goal"), [("drift", "earn"), ("best", "best")])
def test_the_other_samples_run(cli, name, goal):
    assert (
        cli("simulate", EXAMPLES / f"simulate_{name}.toml", "--runs", 2, "--summary", "s.json").code
        == 0
    )
    assert json.loads(Path("s.json").read_text())["goal"] == goal


def test_drift_by_flags_by_a_file_and_in_python(cli):
    Path("s.toml").write_text(
        "means = [0.6, 0.2]\ndrift = [[0.6, 0.9], [0, 0.1]]\nchanges = [50, 99]"
    )
    flags = ["--means", "0.6,0.2", "--drift", "0.6,0.9", "--drift", "0,0.1", "--changes", "50,99"]
    problem = bandits.Drifting([[0.6, 0.2], [0.6, 0.9], [0, 0.1]], changes=[50, 99])
    expected = bandits.simulate(problem, "auto,thompson,exp3", 200, 3)
    assert cli("simulate", *flags, *SHORT, "--report", "r.html").table.equals(expected)
    assert cli("simulate", "s.toml", *SHORT).table.equals(expected)
    assert "How the means" in Path("r.html").read_text()


def test_the_goal_best_reports_errors_and_stops(cli):
    outcome = cli("simulate", "--means", "0.9,0.1", "--delta", 0.01, *SHORT, "--report", "r.html")
    assert outcome.table.filter(step=200).select("error", "stopped").rows() == [(0, 1)] * 3
    assert "Fewest samples" in outcome.err and "risk of 0.01" in Path("r.html").read_text()


def test_a_table_of_rewards_takes_the_reading_options(cli):
    Path("r.txt").write_text(
        "note\nstep|a|b\n" + "".join(f"{k * k}|0,5|{k % 2}\n" for k in range(1, 31))
    )
    Path("s.toml").write_text("rewards = 'r.txt'\nsep = '|'\nskip = 1\npolicy = 'exp3'\nruns = 2")
    problem = bandits.RewardTable([[0.5, k % 2] for k in range(1, 31)])
    expected = bandits.simulate(problem, "exp3", runs=2)
    flags = ["--rewards", "r.txt", "--sep", "|", "--skip", 1, "--policy", "exp3", "--runs", 2]
    outcome = cli("simulate", *flags)
    assert outcome.table.equals(expected) and "Not taken for arms: 'step'" in outcome.err
    assert cli("simulate", "s.toml").table.equals(expected)
    assert cli("simulate", "s.toml", "-o", "s.toml").code == 2


def test_a_table_of_users_by_labels_or_by_means(cli):
    rows = [
        f"u{k},{'young' if k % 2 else 'old'},{'ab'[k % 2]},{1 - k % 2},{k % 2}" for k in range(99)
    ]
    Path("u.csv").write_text("\n".join(["id,age,likes,pa,pb", *rows]))
    common = ["simulate", "--contexts", "u.csv", "--policy", "linucb,blind", *SHORT]
    by_label = cli(*common, "--label", "likes", "--ignore", "pa,pb").table
    assert by_label.equals(cli(*common, "--arms", "pa,pb", "--ignore", "likes").table)
    linucb, blind = by_label.filter(step=200)["regret"]
    assert linucb < 10 < 80 < blind
    assert "--label" in cli(*common).err


def test_code_of_ones_own_runs_from_a_toml_file_only_if_trusted(cli):
    Path("lab").mkdir()
    Path("lab/mine.py").write_text(
        "import halfseen as hs\nopen('ran', 'w').close()\n"
        "problem = hs.bandits.CustomEnvironment(None, lambda state, step, rng: [0.25, 0.75])\n"
        "stubborn = hs.bandits.CustomPolicy(None, lambda *_: 0, lambda *_: None)\n"
    )
    for line in ["environment = 'mine.py:problem'", "[policies.'mine.py:stubborn']"]:
        Path("lab/s.toml").write_text(line)
        assert "--trust" in cli("simulate", "lab/s.toml").err and not Path("ran").exists()
    Path("lab/s.toml").write_text(
        "environment = 'mine.py:problem'\npolicy = 'mine.py:stubborn,ucb'"
    )
    table = cli("simulate", "lab/s.toml", "--trust", *SHORT).table
    assert table.filter(policy="stubborn", step=200)["regret"].item() == 100
    flags = ["--environment", "lab/mine.py:problem", "--policy", "lab/mine.py:stubborn,ucb"]
    assert cli("simulate", *flags, *SHORT).table.equals(table)
    assert "nothing called 'x'" in cli("simulate", "--environment", "lab/mine.py:x").err


def test_code_may_lie_in_a_folder_with_a_comma_in_its_name(cli):
    (folder := Path("runs, 2024")).mkdir()
    (folder / "mine.py").write_text(
        "class First:\n    def ask(self): return 0\n    def tell(self, arm, reward): pass\n"
        "policy = First()\n"
    )
    (folder / "s.toml").write_text('means = [0.9, 0.1]\npolicies = "ucb, mine.py:policy"\n')
    assert cli("simulate", folder / "s.toml", "--trust", *SHORT).table["policy"].n_unique() == 2
