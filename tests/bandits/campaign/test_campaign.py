"""Asking, telling and changing a campaign."""

import sqlite3
from contextlib import closing, nullcontext
from decimal import Decimal

import numpy as np
import polars as pl
import pytest

from halfseen import InputError
from halfseen.bandits.campaign import Campaign
from halfseen.bandits.campaign.arms import load_arms

POINTS = np.random.default_rng(0).normal(size=(8, 2))
LINEAR = {"arm": list("abcdefgh"), "u": POINTS[:, 0], "v": POINTS[:, 1]}
FAIR = LINEAR | {"group": ["men", "women"] * 4}
SETUPS = {
    "default": {"arms": "a,b,c"},
    "thompson": {"arms": "a,b,c", "policy": "thompson"},
    "any-scale": {"arms": "a,b,c", "rewards": "gaussian"},
    "split": {"split": "a=0.5,b=0.3,c=0.2"},
    "decide": {"actions": LINEAR, "goal": "decide"},
    "klucb": {"arms": "a,b,c", "policy": "kl-UCB"},
    "linear": {"actions": LINEAR},
    "fair": {"actions": FAIR},
    "staged": {"actions": FAIR, "policy": "fpe", "horizon": 5000, "sigma": 0.3},
}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "live?#%.db"


@pytest.fixture
def campaign(path):
    with Campaign.create(path, ["a", "b", "c"]) as live:
        yield live


def play(live, steps, means):
    for _ in range(steps):
        ticket, arm = live.ask()
        live.tell(ticket, means[arm])


@pytest.mark.parametrize("setup", SETUPS.values(), ids=SETUPS)
def test_reopening_between_steps_changes_no_choice(tmp_path, setup):
    logs = []
    for reopen in (False, True):
        path, rng, waiting = tmp_path / f"{reopen}.db", np.random.default_rng(0), []
        live = Campaign.create(path, **setup, random_state=7)
        for step in range(120):
            if reopen:
                live.close()
                live = Campaign(path, flush=False)
            if step == 50:
                live.retire_arms("b")
            elif step == 80:
                live.add_arms("b")
            elif waiting and rng.random() < 0.6:
                live.tell(waiting.pop(rng.integers(len(waiting))), rng.random())
            else:
                available = "a,c" if step % 5 == 0 else None
                waiting += live.ask_batch(int(rng.integers(1, 4)), available)["ticket"].to_list()
        logs.append(live.export().drop("asked_at", "told_at"))
        live.close()
    assert logs[0].equals(logs[1])
    assert logs[0]["probability"].is_between(1e-9, 1).all()


def test_learning_again_from_the_log_draws_from_the_seed(tmp_path):
    states = []
    for name in ("one.db", "two.db"):
        with Campaign.create(tmp_path / name, **SETUPS["staged"]) as live:
            live.tell_from(live.ask_batch(200).with_columns(reward=0.5))
            live.retire_arms("b")
        with closing(sqlite3.connect(tmp_path / name)) as db:
            states.append(db.execute("SELECT state FROM snapshot").fetchone())
    assert states[0] == states[1]


def test_two_open_handles_act_as_one(path, tmp_path, campaign):
    with Campaign(path) as other, Campaign.create(tmp_path / "alone.db", "a,b,c") as alone:
        for step in range(40):
            asker, teller = (campaign, other)[:: (-1) ** (step // 3)]
            if step == 20:
                teller.add_arms("d")
                alone.add_arms("d")
            decision = asker.ask()
            assert decision == alone.ask()
            for live in (teller, alone):
                live.tell(decision.ticket, step % 2)


def test_logged_probabilities_are_the_frequencies(campaign):
    play(campaign, 12, {"a": 0.6, "b": 0.5, "c": 0.3})
    campaign.ask_batch(20_000)
    shares = campaign.export()[12:].group_by("arm").agg(pl.len(), pl.col("probability").mean())
    assert (shares["len"] / 20_000 - shares["probability"]).abs().max() < 0.012


def test_a_repeat_changes_nothing_and_a_conflict_is_refused(campaign):
    ticket = campaign.ask().ticket
    assert campaign.tell(ticket, "yes")
    before = campaign.export()
    assert not campaign.tell(ticket, 1.0)
    with pytest.raises(InputError, match=r"already has the reward 1\.0"):
        campaign.tell(ticket, 0)
    assert campaign.export().equals(before)


@pytest.mark.parametrize("reward", [float("nan"), float("inf"), 1.5, -1, "soon", "", None])
def test_a_bad_reward_is_refused(campaign, reward):
    with pytest.raises(InputError, match="reward"):
        campaign.tell(campaign.ask().ticket, reward)
    assert campaign.export()["reward"].count() == 0


@pytest.mark.parametrize(
    ("ticket", "reward"),
    [("99", "1"), ("1", "0"), ("3", "7"), ("3", "oops"), ("3", "NaN"), ("2.5", "1"), (None, "1")],
)
def test_one_bad_row_applies_none(tmp_path, campaign, ticket, reward):
    with Campaign.create(tmp_path / "twin.db", "a,b,c") as twin:
        assert campaign.ask_batch(3).equals(twin.ask_batch(3))
        with pytest.raises(InputError, match="row 3"):
            campaign.tell_from({"ticket": ["1", "2", ticket], "reward": ["1", "0", reward]})
        assert campaign.export()["reward"].count() == 0
        assert campaign.ask_batch(50).equals(twin.ask_batch(50))


def test_a_table_may_hold_blanks_and_repeats_but_not_another_arm(campaign):
    tickets = campaign.ask_batch(4, available=["A"])
    filled = tickets.with_columns(reward=pl.Series(["yes", None, "pending", "no"]))
    with pytest.raises(InputError, match="was for arm 'a', not 'b'"):
        campaign.tell_from(filled.with_columns(arm=pl.lit("b")))
    assert campaign.tell_from(pl.concat([filled, filled])).rows() == [(1, 1.0), (4, 0.0)]
    assert campaign.tell_from(campaign.export()).is_empty()


def test_arms_come_and_go(campaign):
    means = {"a": 0.0, "b": 0.5, "c": 0.0, "d": 1.0}
    play(campaign, 100, means)
    late = campaign.ask(available="b")
    campaign.retire_arms("B")
    assert campaign.tell(late.ticket, 0.5)
    assert "b" not in campaign.ask_batch(200)["arm"]
    with pytest.raises(InputError, match="retired"):
        campaign.ask(available="b")
    with pytest.raises(InputError, match="stay active"):
        campaign.retire_arms("a,c")
    campaign.add_arms("b")
    assert (campaign.ask_batch(200)["arm"] == "b").mean() > 0.6
    campaign.add_arms("d")
    play(campaign, 60, means)
    assert (campaign.ask_batch(200)["arm"] == "d").mean() > 0.7


def test_a_new_action_is_judged_by_its_features(path):
    with Campaign.create(path, actions=LINEAR | {"kind": ["p", "q"] * 4}) as live:
        play(live, 60, dict(zip(LINEAR["arm"], 100 + POINTS[:, 0], strict=True)))
        live.add_arms(actions={"Arm": ["big", "odd"], "u": [9, 0], "v": [0, 0], "kind": ["Q", "a"]})
        big, odd = live.status().table["estimate"][-2:]
        assert big == pytest.approx(109)
        assert odd is None  # nothing is known of its kind
        with pytest.raises(InputError, match="needs features"):
            live.add_arms("z")


def test_a_staged_policy_does_not_wait_for_a_retired_arm(path):
    means = dict(zip(LINEAR["arm"], 0.4 * POINTS[:, 0], strict=True))
    with Campaign.create(path, actions=LINEAR, policy="pe", horizon=10**4, sigma=0.05) as live:
        live.retire_arms(gone := live.ask().arm)
        play(live, 600, means)
        assert live.ask().arm == max(means.keys() - {gone}, key=means.get)


def test_the_log_is_the_truth(path, campaign):
    play(campaign, 150, {"a": 0, "b": 1, "c": 0})
    with closing(sqlite3.connect(path)) as db, db:
        db.execute("UPDATE snapshot SET state = zeroblob(length(state))")
    assert (campaign.ask_batch(100)["arm"] == "b").mean() > 0.9
    with closing(sqlite3.connect(path)) as db, db:
        db.execute("UPDATE decisions SET reward = 1 - reward")
        db.execute("DELETE FROM decisions WHERE ticket > 150")
    after = campaign.ask_batch(100)
    assert (after["arm"] == "b").mean() < 0.05
    assert after["ticket"][0] == 251


@pytest.mark.parametrize(
    "edit",
    [
        "REPLACE INTO decisions (ticket, arm, probability, asked_at, reward) "
        "SELECT ticket, arm, probability, asked_at, 1 - reward FROM decisions",
        "INSERT INTO decisions (arm, probability, asked_at, reward) "
        "SELECT arm, probability, asked_at, 1 - reward FROM decisions, (SELECT 1 FROM arms)",
        "DROP TRIGGER on_update; UPDATE decisions SET reward = 1 - reward",
        "UPDATE arms SET active = 0 WHERE name = 'b'",
    ],
)
def test_any_edit_voids_the_cached_state(path, campaign, edit):
    means = {"a": 0.4, "b": 1.0, "c": 0.4}
    tickets = campaign.ask_batch(300)
    campaign.tell_from(tickets.with_columns(reward=pl.col("arm").replace_strict(means)))
    assert (campaign.ask_batch(100)["arm"] == "b").mean() > 0.9
    with closing(sqlite3.connect(path)) as db:
        db.executescript(edit)
    assert (campaign.ask_batch(30)["arm"] == "b").mean() < 0.2


@pytest.mark.parametrize("policy", ["auto", "oful", "thompson"])
def test_linear_policies_learn_from_clicks_without_sigma(path, policy):
    rng, rates = np.random.default_rng(0), 0.05 + 0.02 * POINTS[:, 0]
    with Campaign.create(path, actions=LINEAR, policy=policy) as live:
        for _ in range(60):
            tickets = live.ask_batch(200)
            means = tickets["arm"].replace_strict(LINEAR["arm"], rates).to_numpy()
            live.tell_from(tickets.with_columns(reward=rng.random(200) < means))
        late = live.export()[-4000:]["arm"].replace_strict(LINEAR["arm"], rates).mean()
    assert rates.max() - late < 0.3 * (rates.max() - rates.mean())


def test_settings_can_change_when_the_log_allows(campaign):
    ticket = campaign.ask().ticket
    campaign.configure(rewards="gaussian")
    campaign.tell(ticket, -12.5)
    with pytest.raises(InputError, match=r"-12\.5"):
        campaign.configure(rewards="poisson")
    assert campaign.status().summary["rewards"] == "gaussian"


@pytest.mark.parametrize(
    ("setup", "message"),
    [
        ({"arms": "a,A"}, "two arms named"),
        ({"arms": ["é 1", "e\u0301\xa01"]}, "two arms named"),
        ({"arms": ["a\x1b[0m"]}, "can't be printed"),
        ({"arms": "a,,b"}, "needs a name"),
        ({"arms": 3}, "by name"),
        ({"arms": pl.DataFrame(LINEAR)}, "goes in `actions`"),
        ({"arms": ["a", None]}, "needs a name"),
        ({"arms": "a;b;c"}, "only arm"),
        ({"arms": "arms.csv"}, "only arm"),
        ({"arms": range(10_001)}, "at most 10,000"),
        ({}, "Give either"),
        ({"arms": "a,b", "control": "c"}, "no arm 'c'"),
        ({"arms": "a,b", "goal": "win"}, "earn, decide"),
        ({"arms": "a,b", "window": 7}, "with its unit"),
        ({"arms": "a,b", "window": "7 moons"}, "with its unit"),
        ({"arms": "a,b", "split": "a=0.9,b=0.2"}, "sum to 1.1"),
        ({"arms": "a,b,c", "split": "a=9,b=1"}, "no share for 'c'"),
        ({"arms": "a,b", "split": "a=1,A=1"}, "two arms"),
        ({"arms": "a,b", "split": [0.9, 0.1]}, "each arm's share"),
        ({"arms": "a,b", "goal": "decide", "policy": "ucb"}, "can't follow"),
        ({"arms": "a,b", "context": "age,Reward"}, "two columns"),
        ({"arms": "a,b", "context": "age=3"}, "names of columns"),
        ({"arms": "a,b", "policy": "best"}, "must be one of"),
        ({"arms": "a,b", "policy": "se"}, "horizon"),
        ({"arms": "a,b", "policy": "klucb", "rewards": "gaussian"}, "sigma"),
        ({"actions": FAIR | {"v": [0, 1] * 4}}, "can't be identified"),
    ],
)
def test_a_bad_setup_leaves_no_file(path, setup, message):
    with pytest.raises(InputError, match=message):
        Campaign.create(path, **setup)
    assert not list(path.parent.iterdir())


@pytest.mark.parametrize(
    ("name", "written", "accepted"),
    [
        ("007", "7", True),
        ("1e5", "1.00E+05", True),
        ("SEPT2", "2-Sep", True),
        ("MARCH1", "Mar-01", True),
        ("=SUM(A1)", "#NAME?", True),
        ("café", "cafÃ©", True),
        ("red", "cat", False),
        ("кот", "пёс", False),
        ("red", "7", False),
        ("page1", "banner2", False),
    ],
)
def test_a_rewritten_name_is_accepted_but_not_another_campaigns(path, name, written, accepted):
    with Campaign.create(path, [name]) as live:
        sheet = live.ask_batch(1).with_columns(arm=pl.lit(written), reward=1)
        with nullcontext() if accepted else pytest.raises(InputError, match="was for arm"):
            live.tell_from(sheet)
        assert live.export()["reward"].count() == accepted


def test_a_ticket_and_a_reward_as_a_form_or_a_database_gives_them(campaign):
    assert campaign.tell(str(campaign.ask().ticket), Decimal("0.25"))
    assert campaign.export()["reward"].to_list() == [0.25]


@pytest.mark.parametrize("slip", ["reward = 'yes'", "reward = 7", "arm = 3", "arm = -1"])
def test_a_slip_in_a_corrected_log_is_named(path, campaign, slip):
    campaign.ask_batch(5)
    with closing(sqlite3.connect(path)) as db, db:
        db.execute(f"UPDATE decisions SET {slip} WHERE ticket = 4")
    for action in (campaign.ask, campaign.status, campaign.export, lambda: campaign.tell(4, 1)):
        with pytest.raises(InputError, match=f"ticket 4 .* the {slip.replace(' =', '')}"):
            action()


def test_added_actions_are_named_by_the_same_column_as_the_first(path):
    first = {"notes": ["new", "old"], "compound": ["A", "B"], "u": [1.5, 2.5]}
    with Campaign.create(path, actions=first, ignore="notes") as live:
        live.add_arms(actions={"notes": ["cheap"], "Compound": ["C"], "u": [4]})
        assert live.status().table["arm"].to_list() == ["A", "B", "C"]


@pytest.mark.parametrize(
    ("first", "added", "features"),
    [(["1", "2", "10", "100"], "050", [50, 4]), (["001", "001", "100", "100"], "100", [0, 1, 4])],
)
def test_an_added_action_is_typed_as_the_first_were(path, first, added, features):
    with Campaign.create(path, actions={"x": first, "y": [1, 5, 2, 3]}) as live:
        live.add_arms(actions={"x": [added], "y": [4]})
    with closing(sqlite3.connect(path)) as db:
        assert load_arms(db)[-1].features == features
