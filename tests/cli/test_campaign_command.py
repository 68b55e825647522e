import json
from pathlib import Path

import polars as pl

from halfseen import InputError


def test_a_campaign_from_start_to_export(cli):
    assert cli("campaign", "new", "c.db", "--arms", "007,<i>b,=c", "--report", "r.html").code == 0
    tickets = cli("campaign", "ask", "c.db", "--batch", 30).table
    assert tickets.columns == ["ticket", "arm"]
    assert cli("campaign", "tell", "c.db", "--ticket", 30, "--reward", "yes").code == 0
    assert "known already" in cli("campaign", "tell", "c.db", "--ticket", 30, "--reward", 1).err
    assert cli("campaign", "tell", "c.db", "--ticket", 30, "--reward", 0).code == 2
    tickets[:20].with_columns(Reward=0.5).write_csv("r.csv", separator=";", decimal_comma=True)
    assert cli("campaign", "tell", "c.db", "--from", "r.csv").table.height == 20
    assert cli("campaign", "add", "c.db", "--arms", "d").code == 0
    assert cli("campaign", "retire", "c.db", "--arms", "007").code == 0
    assert cli("campaign", "ask", "c.db", "--available", "007,d").out == "ticket,arm\n31,d\n"
    assert cli("campaign", "set", "c.db", "--rewards", "gaussian").code == 0
    assert cli("campaign", "tell", "c.db", "--ticket", 31, "--reward", "-2.5").code == 0
    status = cli("campaign", "status", "c.db", "--report", "r.html", "--summary", "s.json").table
    assert status["told"].sum() == json.loads(Path("s.json").read_text())["told"] == 22
    assert "<i>b" not in Path("r.html").read_text()
    log = cli("campaign", "export", "c.db").table
    assert log.columns == ["ticket", "arm", "probability", "reward", "asked_at", "told_at"]
    assert log["reward"].sum() == 8.5
    assert log["told_at"].null_count() == 9
    assert not list(Path().glob("c.db-*"))


def test_a_fair_campaign_reports_its_bias(cli):
    Path("a.csv").write_text("name,skill,group\nAl,1,m\nBo,2,m\nCy,1,f\nDi,3,f\n")
    assert cli("campaign", "new", "c.db", "--actions", "a.csv", "--sigma", 0.1).code == 0
    tickets = cli("campaign", "ask", "c.db", "--batch", 40).table
    rewards = {"Al": 1.5, "Bo": 2.5, "Cy": 0.5, "Di": 2.5}
    tickets.with_columns(reward=pl.col("arm").replace_strict(rewards)).write_csv("r.csv")
    assert cli("campaign", "tell", "c.db", "--from", "r.csv").code == 0
    run = cli("campaign", "status", "c.db", "--report", "r.html")
    assert run.table["estimate"].round(6).to_list() == [1, 2, 1, 3]
    assert "overrate group 'm' by 0.5" in run.err
    assert "bias in favour of m" in Path("r.html").read_text()


def test_mistakes_exit_2_and_create_nothing(cli):
    assert cli("campaign", "ask", "absent.db").code == 2
    assert cli("campaign", "new", "c.db").code == 2
    assert not list(Path().iterdir())
    assert cli("campaign", "new", "c.db", "--arms", "a,b").code == 0
    assert cli("campaign", "tell", "c.db", "--ticket", 1).code == 2
    assert cli("campaign", "ask", "c.db", "--batch", 10**9).code == 2
    assert cli("campaign", "status", "c.db", "--report", "c.db").code == 2
    assert cli("campaign", "export", "c.db").table.is_empty()


def test_tickets_that_could_not_be_written_out_are_not_lost(cli, monkeypatch):
    def full_disk(path):
        raise InputError(f"Can't write {path}.")

    cli("campaign", "new", "c.db", "--arms", "a,b")
    monkeypatch.setattr("halfseen.cli.common.replacing", full_disk)
    assert "tickets from 1 on were issued" in cli("campaign", "ask", "c.db", "-o", "t.csv").err
    assert cli("campaign", "export", "c.db").table["ticket"].to_list() == [1]


def test_users_contexts_and_windows(cli):
    options = ["--split", "a=0.5,b=0.5", "--control", "b", "--window", "7d", "--goal", "decide"]
    assert cli("campaign", "new", "c.db", "--context", "age,city", *options).code == 0
    ask = ["campaign", "ask", "c.db", "--user", "-007", "--at", "2026-01-01"]
    first = cli(*ask, "--context", "age=31,city=<b>Washington, DC").table
    assert first.equals(cli(*ask, "--context", "age=32", "--context", "city=x").table)
    assert "--context" in cli(*ask).err
    tell = ["campaign", "tell", "c.db", "--user", "-007", "--reward", 1]
    assert "--at" in cli(*tell).err
    assert cli(*tell, "--at", "2026-01-05").table["ticket"].to_list() == [1]
    Path("u.csv").write_text("user|age|city\n" + "".join(f"u{n}|{n}|c{n % 2}\n" for n in range(99)))
    tickets = cli("campaign", "ask", "c.db", "--from", "u.csv", "--sep", "|").table
    tickets.select("user", reward=pl.col("ticket") % 3 == 0).write_csv("r.csv")
    assert cli("campaign", "tell", "c.db", "--from", "r.csv").table.height == 99
    run = cli(
        "campaign", "status", "c.db", "--segments", "--summary", "s.json", "--report", "r.html"
    )
    assert set(run.table["column"]) == {"age", "city"}
    assert json.loads(Path("s.json").read_text())["winner"] is None
    assert cli("campaign", "export", "c.db").table["city"][0] == "<b>Washington, DC"


def test_a_log_is_imported_and_evaluated(cli):
    rows = [f"{'xy'[n % 2]},{int(n % 10 < 3 + 4 * (n % 2))},0.5\n" for n in range(400)]
    Path("log.csv").write_text("shown,click,pscore\n" + "".join(rows))
    assert "--arm" in cli("campaign", "import", "c.db", "log.csv").err
    assert cli("campaign", "import", "c.db", "--from", "log.csv", "--arm", "shown").code == 0
    table = cli("campaign", "evaluate", "c.db", "--policy", "x", "--policy", "y").table
    assert table["weighted"].round(9).to_list() == [0.4, 0.6]
    run = cli("campaign", "evaluate", "log.csv", "--arm", 1, "--report", "r.html")
    assert run.table[2:].equals(table)


def test_an_import_may_repeat_the_campaigns_context(cli):
    Path("log.csv").write_text("arm,reward,age,device\na,1,30,phone\nb,0,40,desk\n")
    assert cli("campaign", "new", "c.db", "--arms", "a,b", "--context", "age,device").code == 0
    assert cli("campaign", "import", "c.db", "log.csv", "--context", "age,device").code == 0
