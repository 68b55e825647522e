"""The bandit jobs of scaling.py."""

import shutil
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import polars as pl
from scaling_job import Job

import halfseen as hs
from halfseen import bandits
from halfseen.bandits.pool.sheet import structures

ARMS = ["old", "long", "short"]
CONTEXT = "age,device"
# Any chain of these is a valid SMILES.
FRAGMENTS = ["C", "CC", "N", "O", "S", "C(=O)", "C(F)", "C(Cl)", "c1ccccc1", "C1CC1", "c1ccncc1"]


def partly_known(table, every, **outcomes):
    is_tried = pl.int_range(table.height) % every == 0
    known = {name: pl.when(is_tried).then(pl.Series(values)) for name, values in outcomes.items()}
    return table.with_columns(**known)


def candidates(scale):
    """2,000 rows"""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(2000 * scale, 12))
    pl.DataFrame(x).write_csv("actions.csv")
    table = pl.DataFrame(x).with_columns(kind=pl.Series(rng.integers(50, size=len(x))).cast(str))
    table, hit = table.with_columns(pl.col("kind") + "k"), 1 * (x[:, 0] * x[:, 1] > 1)
    partly_known(table, 20, hit=hit).write_csv("items.csv")
    return table.with_columns(hit=hit)


def experiments(scale):
    """500 rows, 10 tried"""
    x = np.random.default_rng(0).random((500 * scale, 6))
    table, gain = pl.DataFrame(x), np.sin(5 * x[:, 0]) * x[:, 1] + x[:, 2]
    partly_known(table, 50, gain=gain).write_csv("runs.csv")
    table = partly_known(table, 50, gain=gain, waste=x[:, 2] * x[:, 3], purity=x[:, 4])
    table.with_columns(price=1 + x[:, 5] ** 2).write_csv("goals.csv")


def known_experiments(scale):
    """100 rows"""
    x = np.random.default_rng(0).random((100 * scale, 4))
    pl.DataFrame(x).with_columns(gain=np.sin(5 * x[:, 0]) * x[:, 1]).write_csv("known.csv")


def factors(scale):
    """1,000 combinations"""
    levels = ["1 to 10 step 1", '"a, b, c, d, e"', f"1 to {20 * scale} step 1"]
    rows = map(",".join, zip(["time", "solvent", "heat"], levels, strict=True))
    Path("factors.csv").write_text("\n".join(["factor,levels", *rows]))


def sequences(scale):
    """500 sequences"""
    letters = np.random.default_rng(0).choice(list("ACDEFGHIKLMNPQRSTVWY"), (500 * scale, 30))
    table = pl.DataFrame({"sequence": ["".join(row) for row in letters]})
    fitness = (letters[:, :10] < "H").mean(axis=1)
    partly_known(table, 20, fitness=fitness).write_csv("sequences.csv")


def molecules(scale):
    """100 molecules"""
    parts = np.random.default_rng(0).choice(FRAGMENTS, (100 * scale, 7))
    table = pl.DataFrame({"smiles": ["".join(row) for row in parts]})
    partly_known(table, 5, score=(parts == "N").mean(axis=1)).write_csv("molecules.csv")


def arms(scale):
    """5 arms"""
    means = np.linspace(0.1, 0.5, 5 * scale).round(5)
    listed, later = (",".join(map(str, each)) for each in (means, means[::-1]))
    return SimpleNamespace(means=means, listed=listed, later=later)


def actions(scale):
    """50 actions"""
    linear, biased = bandits.random_linear(50 * scale), bandits.random_biased(50 * scale)
    return SimpleNamespace(linear=linear, biased=biased, gaps=linear.means.max() - linear.means)


def users(scale):
    """1,000 users"""
    rng, n = np.random.default_rng(0), 1000 * scale
    age, device = rng.integers(18, 80, n), rng.choice(["phone", "tablet", "desk"], n)
    favourite, arm = np.array(ARMS)[age // 30], rng.choice(ARMS, n)
    people = pl.DataFrame({"age": age, "device": device})
    people.with_columns(favourite=favourite).write_csv("favourites.csv")
    pl.DataFrame(1 * (rng.random((n, 5)) < np.linspace(0.2, 0.4, 5))).write_csv("rewards.csv")
    people = people.with_columns(user="user" + pl.int_range(n).cast(str))
    people.write_csv("visitors.csv")
    reward = 1 * (rng.random(n) < np.where(arm == favourite, 0.2, 0.1))
    time = np.datetime64("2024-01-01", "ms") + np.arange(n) * (14 * 86_400_000 // n)
    log = people.with_columns(arm=arm, reward=reward, probability=1 / len(ARMS), time=time)
    log.with_columns(user="earlier " + pl.col("user")).write_csv("log.csv")
    return SimpleNamespace(count=n, reward=reward)


def campaigns(scale):
    """1,000 users told"""
    found = users(scale)
    bandits.Campaign.import_log("segments.db", "log.csv", context=CONTEXT).close()
    with bandits.Campaign.import_log("plain.db", "log.csv") as live:
        tickets = live.ask_batch(found.count).select("ticket")
        tickets.with_columns(reward=found.reward).write_csv("results.csv")
    return found


def fresh(source=None):
    """live.db becomes a copy of that campaign, or is removed."""
    for path in Path().glob("live.db*"):
        path.unlink()
    if source:
        shutil.copy(source, "live.db")


def on_campaign(name, source, options, act):
    def call(inputs):
        with bandits.Campaign("live.db") as live:
            return act(live, inputs)

    line = f"campaign {name.split()[0]} live.db {options}"
    return Job(f"campaign {name}", campaigns, line, call, partial(fresh, source))


def import_log(_):
    with bandits.Campaign.import_log("live.db", "log.csv", context=CONTEXT) as live:
        return live.status()


def ask_and_tell(inputs):
    policy = bandits.KLUCB(n_arms=len(inputs.means))
    for step in range(2000):
        policy.tell(policy.ask(), step % 3 == 0)


JOBS = [
    Job(
        "pick",
        candidates,
        "pick items.csv --outcome hit --batch 50",
        lambda _: hs.pick("items.csv", "hit", 50),
    ),
    Job(
        "pick --goal best",
        experiments,
        "pick runs.csv --outcome gain --batch 5 --goal best",
        lambda _: hs.pick("runs.csv", "gain", 5, goal="best"),
    ),
    Job(
        "pick --require --cost",
        experiments,
        "pick goals.csv --outcome gain,waste:min --batch 5 --goal best "
        "--require purity>=0.5 --cost price",
        lambda _: hs.pick(
            "goals.csv", "gain,waste:min", 5, goal="best", require="purity>=0.5", cost="price"
        ),
    ),
    Job(
        "pick --factors",
        factors,
        "pick factors.csv --factors --outcome gain --batch 12 --goal best",
        lambda _: hs.pick("factors.csv", "gain", 12, goal="best", factors=True),
    ),
    Job(
        "pick (sequences)",
        sequences,
        "pick sequences.csv --outcome fitness --batch 24",
        lambda _: hs.pick("sequences.csv", "fitness", 24),
    ),
    Job(
        "pick (molecules)",
        molecules,
        "pick molecules.csv --outcome score --batch 10",
        lambda _: hs.pick("molecules.csv", "score", 10),
        structures._described.cache_clear,
    ),
    Job(
        "pick --replay --repeats",
        known_experiments,
        "pick known.csv --outcome gain --batch 5 --budget 30 --goal best --replay --repeats 4",
        lambda _: hs.replay_pick("known.csv", "gain", 5, 30, goal="best", repeats=4),
    ),
    Job("design", candidates, "design actions.csv", lambda _: bandits.design_table("actions.csv")),
    Job(
        "simulate",
        arms,
        "simulate --means {0.listed} --policy klucb,thompson --runs 10",
        lambda x: bandits.run_spec(means=x.listed, policy="klucb,thompson", runs=10),
    ),
    Job(
        "simulate --goal best",
        arms,
        "simulate --means {0.listed} --goal best --horizon 5000 --runs 4",
        lambda x: bandits.run_spec(means=x.listed, goal="best", horizon=5000, runs=4),
    ),
    Job(
        "simulate --drift",
        arms,
        "simulate --means {0.listed} --drift {0.later} --gradual --runs 4",
        lambda x: bandits.run_spec(means=x.listed, drift=[x.later], gradual=True, runs=4),
    ),
    Job(
        "simulate --rewards",
        users,
        "simulate --rewards rewards.csv --runs 10",
        lambda _: bandits.run_spec(rewards="rewards.csv", runs=10),
    ),
    Job(
        "simulate --contexts",
        users,
        "simulate --contexts favourites.csv --label favourite --horizon {0.count} --runs 2",
        lambda x: bandits.run_spec(
            contexts="favourites.csv", label="favourite", horizon=x.count, runs=2
        ),
    ),
    Job(
        "campaign import",
        users,
        f"campaign import live.db --from log.csv --context {CONTEXT}",
        import_log,
        fresh,
    ),
    on_campaign("ask", "plain.db", "--batch {0.count}", lambda live, x: live.ask_batch(x.count)),
    on_campaign(
        "ask --from",
        "segments.db",
        "--from visitors.csv",
        lambda live, _: live.ask_batch(table="visitors.csv"),
    ),
    on_campaign(
        "tell --from",
        "plain.db",
        "--from results.csv",
        lambda live, _: live.tell_from("results.csv"),
    ),
    on_campaign("status", "plain.db", "", lambda live, _: live.status().table),
    on_campaign(
        "status --segments", "segments.db", "--segments", lambda live, _: live.status().segments
    ),
    on_campaign("export", "segments.db", "", lambda live, _: live.export()),
    on_campaign("evaluate", "segments.db", "", lambda live, _: live.evaluate()),
    Job(
        "campaign evaluate --policy",
        users,
        "campaign evaluate log.csv --policy thompson --policy klucb",
        lambda _: bandits.evaluate_log("log.csv", ["thompson", "klucb"]),
    ),
    Job("read_table", candidates, None, lambda _: hs.tables.read_table("items.csv")),
    Job("write_table", candidates, None, lambda table: hs.tables.write_table(table, "out.csv")),
    Job("replay_pick", candidates, None, lambda table: hs.replay_pick(table, "hit", 50, 200)),
    Job("Policy.ask, tell", arms, None, ask_and_tell),
    Job("characteristic_time", arms, None, lambda x: bandits.characteristic_time(x.means)),
    Job(
        "simulate (linear)",
        actions,
        None,
        lambda x: bandits.simulate(x.linear, "oful,auto", 2000, runs=4),
    ),
    Job(
        "simulate (biased)",
        actions,
        None,
        lambda x: bandits.simulate(x.biased, "auto", 2000, runs=4),
    ),
    Job("c_optimal", actions, None, lambda x: bandits.c_optimal(x.linear.actions)),
    Job(
        "delta_optimal",
        actions,
        None,
        lambda x: bandits.delta_optimal(x.linear.actions, x.gaps + 0.1),
    ),
    Job(
        "linear_lower_bound",
        actions,
        None,
        lambda x: bandits.linear_lower_bound(x.linear.actions, x.linear.theta),
    ),
    Job(
        "kappa_star", actions, None, lambda x: bandits.kappa_star(x.biased.actions, x.biased.groups)
    ),
    Job(
        "estimate_bias",
        actions,
        None,
        lambda x: bandits.estimate_bias(
            x.biased.actions, x.biased.groups, x.gaps + 1, x.biased.means
        ),
    ),
]
