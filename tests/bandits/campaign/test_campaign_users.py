"""Users who come back, and contexts that choose the arm."""

import numpy as np
import polars as pl
import pytest

from halfseen import InputError
from halfseen.bandits import Campaign


@pytest.fixture
def path(tmp_path):
    return tmp_path / "c.db"


def visitors(rng, size):
    return pl.DataFrame(
        {
            "age": rng.uniform(18, 70, size),
            "device": rng.choice(["phone", "phone", "PHONE", "desk", "desk", "Desk"], size),
        }
    )


def test_a_user_keeps_the_arm_and_the_key_is_not_stored(path, tmp_path):
    keys = [f"person{number}@example.org" for number in range(40)]
    with Campaign.create(path, "a,b,c") as live, Campaign.create(tmp_path / "2.db", "a") as other:
        first = live.ask_batch(user=keys + keys[:3])
        assert first[:3].equals(first[-3:]) and live.export().height == 40
        assert live.tell(user=keys[5], reward=1) and not live.tell(first["ticket"][5], 1)
        assert live.tell_from({"User": keys[:4], "reward": [0, 1, 0, 1]}).height == 4
        assert [live.ask(user=key) for key in keys] == first[:40]["ticket", "arm"].rows()
        assert live.ask(user=7) == live.ask(user=" 7") == live.ask(user=7.0) != live.ask(user="07")
        with pytest.raises(InputError, match="never given an arm"):
            live.tell(user="stranger", reward=1)
        live.retire_arms(gone := first["arm"][9])
        moved = live.ask(user=keys[9])
        assert moved.arm != gone and live.ask(user=keys[9]) == moved
        other.ask(user=keys[0])
        assert other.export()["user"][0] != live.export()["user"][0]
    assert b"person" not in path.read_bytes()


@pytest.mark.parametrize(
    ("context", "message"),
    [
        (None, "chooses by"),
        ("age=3", "a value for each"),
        ({"age": 3, "device": "x", "city": "y"}, "a value for each"),
        ({"age": float("inf"), "device": "x"}, "must be a number"),
        ({"age": [1, 2], "device": "x"}, "numbers and categories"),
    ],
)
def test_a_bad_context_issues_no_ticket(path, context, message):
    with Campaign.create(path, "a,b", context="age,device") as live:
        with pytest.raises(InputError, match=message):
            live.ask(context=context)
        assert live.export().is_empty()


def test_a_context_is_the_same_however_it_is_given(path, tmp_path):
    (tmp_path / "u.csv").write_text("Zip;age;user\n01234;31,5;x\n")
    with Campaign.create(path, "a,b", context=["age", "zip"]) as live:
        live.ask(context={"age": 31.5, "zip": "01234"})
        live.ask(context="ZIP=01234,age=31.5")
        live.ask_batch(context=pl.DataFrame({"zip": ["01234"], "age": [31.5]}))
        live.ask_batch(context=[{"age": "31.5", "zip": " 01234"}])
        live.ask_batch(table=tmp_path / "u.csv")
        live.ask(context=[31.5, "01234"])
        live.ask(context="age=,zip=n/a")
        assert live.export()["age", "zip"].rows() == [(31.5, "01234")] * 6 + [(None, None)]


@pytest.mark.parametrize(
    "setup", [{"arms": "a,b"}, {"actions": {"arm": ["a", "b"], "u": [1, 2.5]}}]
)
def test_the_context_chooses_and_the_status_says_for_whom(path, setup):
    rng = np.random.default_rng(0)
    with Campaign.create(path, **setup, context="age,device") as live:
        for _ in range(12):
            users = visitors(rng, 300)
            tickets = live.ask_batch(context=users)
            is_right = (
                (tickets["arm"] == "a") == users["device"].is_in(["phone", "PHONE"])
            ).to_numpy()
            live.tell_from(tickets.with_columns(reward=rng.random(300) < 0.2 + 0.3 * is_right))
        status = live.status()
    assert is_right.mean() > 0.85
    won = status.segments.drop_nulls("winner")
    assert dict(won["value", "winner"].rows()) == {"phone": "a", "desk": "b"}
    assert status.winner is None and status.warnings == []
    assert all(low < 0.35 < high for low, high in status.table["low", "high"].rows())
    assert "'a' wins where device is phone" in " ".join(status.findings())


def test_a_curved_boundary_is_learned_and_two_handles_agree(path, tmp_path):
    logs = []
    for handles in (1, 2):
        rng, path = np.random.default_rng(0), tmp_path / f"{handles}.db"
        with Campaign.create(path, "in,out", context="x,y") as one, Campaign(path) as two:
            for step in range(16):
                points = rng.normal(size=(60, 2))
                live = (one, two)[step % handles]
                tickets = live.ask_batch(context=pl.DataFrame(points, ["x", "y"]))
                is_right = (tickets["arm"] == "in").to_numpy() == (np.hypot(*points.T) < 1.2)
                one.tell_from(tickets.with_columns(reward=is_right))
            logs.append(one.export()["arm", "probability", "reward"])
    assert logs[0].equals(logs[1])
    assert logs[0][-300:]["reward"].mean() > 0.9


def test_a_fair_campaign_with_a_context_chooses_by_worth(path):
    rng = np.random.default_rng(0)
    skill, signs = np.array([0, 1, 2, 0.5, 1.5, 3]), np.array([1, 1, 1, -1, -1, -1])
    actions = {"skill": skill, "group": np.where(signs > 0, "m", "f")}
    with Campaign.create(path, actions=actions, context="job") as live:
        for _ in range(12):
            jobs = rng.choice(["hard", "easy"], 150)
            tickets = live.ask_batch(context={"job": jobs})
            arms = tickets["arm"].cast(int).to_numpy() - 1
            worth = skill[arms] * np.where(jobs == "hard", 1, -0.3)
            live.tell_from(tickets.with_columns(reward=rng.normal(worth + signs[arms], 0.5)))
        bias = live.status().bias
    assert np.mean(arms[jobs == "hard"] == 5) > 0.7  # although arm 2 shows more
    assert np.bincount(arms[jobs == "easy"]).argmax() == 0
    assert bias.low < 1 < bias.high


def test_a_user_who_moves_brings_no_old_reward_along(path):
    with Campaign.create(path, "a,b", policy="random") as live:
        live.ask_batch(user=["ada", b"bo", "7.0"], available="a", at="2026-01-01")
        live.tell(user="ada", reward=1)
        live.ask_batch(user=[b"ada", "bo", 7], available="b", at="2026-01-05")
        assert not live.tell(user="ada", reward=1)
        live.tell_from(
            {"user": ["bo", "7"], "reward": [1, 1], "told_at": ["2026-01-02", "2026-01-06"]}
        )
        assert live.export()["reward"].to_list() == [1, 1, None, None, None, 1]
        live.ask_batch(500, available="a")
        assert live.status().warnings == []


def test_a_single_ask_reads_a_context_as_a_table_does(path):
    rng = np.random.default_rng(0)
    plans, arms = rng.integers(1, 4, 600), rng.integers(2, size=600)
    log = {"arm": arms, "reward": arms == (plans == 3), "plan": plans, "share": ["45%"] * 600}
    with Campaign.import_log(path, log, context="plan,share", types={"plan": "category"}) as live:
        for plan, arm in (("3", "1"), ("2", "0")):
            assert (live.ask_batch(30, context=f"plan={plan},share=45%")["arm"] == arm).mean() > 0.8
        assert live.export()["share"].unique().to_list() == [0.45]
