"""Links over time, on a planted process whose chances are known."""

from dataclasses import replace
from datetime import timedelta

import numpy as np
import polars as pl
import pytest

import halfseen as hs
from halfseen.networks.graph import history
from halfseen.networks.graph.storing import graph_to_arrays
from halfseen.networks.io.pair_lists import locate_pairs
from halfseen.networks.links.features.columns import Memo
from halfseen.networks.links.features.side import SideData
from halfseen.networks.links.features.table import Features

N, DAY = 200, 86_400


def events(count=3000, seed=0):
    """A hundred days in which each node is busy around a day of its own."""
    rng = np.random.default_rng(seed)
    day = np.sort(rng.uniform(0, 100, count))
    busy = 0.04 + np.exp(-(((day[:, None] - np.linspace(-10, 110, N)) / 12) ** 2))
    i, j = (np.argmax(np.log(busy) + rng.gumbel(size=busy.shape), axis=1) for _ in range(2))
    return pl.DataFrame({"source": i, "target": j, "day": day}).filter(i != j)


def timed(table, **options):
    return hs.PartialGraph.from_edges(table, time="day", **options)


@pytest.fixture(scope="module")
def fitted():
    past, future = events().filter(pl.col("day") <= 92), events().filter(pl.col("day") > 92)
    model = hs.LinkPredictor(horizon=8).fit(timed(past))
    known = pl.concat([past["source"], past["target"]]).implode()
    future = future.filter(pl.col("source").is_in(known), pl.col("target").is_in(known))
    return model, model.graph_.pair_matrix(*locate_pairs(model.graph_, future.drop("day"))), past


def hits(model, future, count):
    i, j, _ = model.best_pairs(count)
    return future[i, j].sum()


def test_it_finds_the_next_links_with_honest_probabilities(fitted):
    model, future, past = fitted
    blind = hs.LinkPredictor().fit(hs.PartialGraph.from_edges(past.drop("day")))
    assert hits(model, future, 500) > max(30, 2 * hits(blind, future, 500))
    i, j = model.graph_.candidates.members()
    assert model.probabilities(i, j).sum() == pytest.approx(future[i, j].sum(), rel=0.25)
    assert hs.explain(model.top(5), model)["reason"].str.contains("active").all()


def test_known_links_are_offered_only_on_request(fitted):
    model, future, _ = fitted
    graph = model.graph_
    assert not graph.has_link(*model.best_pairs(None)[:2]).any()
    i, j, p = model.set_params(repeats=True).best_pairs(None)
    model.set_params(repeats=False)
    known = graph.has_link(i, j)
    assert known.sum() == graph.n_links
    assert p[known].sum() == pytest.approx(future[i[known], j[known]].sum(), rel=0.4)
    assert future[i[known][:200], j[known][:200]].mean() > 3 * future[i[known], j[known]].mean()


@pytest.mark.parametrize("kind", ["directed", "bipartite"])
def test_no_model_sees_anything_after_the_cut(kind):
    """Whatever happens later, to links, weights or the set of nodes, the predictions stay."""
    rng, table = np.random.default_rng(0), events(1200)
    table = table.with_columns(weight=rng.normal(2, 2, table.height))
    later = table.filter(pl.col("day") > 85)
    other = later.with_columns(
        source=rng.integers(N + 20, size=later.height), weight=-pl.col("weight") * 9
    )
    other = pl.concat([other.head(-1), later.tail(1)])
    results = []
    for future in (later, other):
        whole = pl.concat([table.filter(pl.col("day") <= 85), future])
        graph = timed(whole, weights="weight", **{kind: True})
        models = ["auto"] if kind == "bipartite" else []
        results.append(hs.evaluate(graph, models, horizon=table["day"].max() - 85))
    assert "recent_degrees" in results[0].table["model"]
    first, second = (graph_to_arrays(result.splits[0].graph)[1] for result in results)
    np.testing.assert_equal(first, second)
    assert first["event_times"].max() <= 85
    assert results[0].hidden_links != results[1].hidden_links
    for one, another in zip(*(result.recoveries for result in results), strict=True):
        np.testing.assert_allclose(one.probability[:300], another.probability[:300], rtol=0.02)


def test_a_window_s_features_know_nothing_of_what_follows_its_start():
    table = events(1000)
    later = pl.col("day") > 80
    changed = table.with_columns(
        pl.when(later).then(N - 1 - pl.col("source")).otherwise("source").alias("source")
    )
    side, tables = SideData.of(timed(table), Memo()), []
    for graph in (timed(each, nodes={"id": range(N)}) for each in (table, changed)):
        past = history.until(graph, history.formed_links(graph), 80)
        side = replace(side, degrees=past.degrees, sided_degrees=past.degrees)
        tables.append(Features(past, side, 0).table(*np.triu_indices(N, 1)).columns)
    np.testing.assert_equal(*tables)
    assert any(name.startswith("recent/") for name in tables[0])


def test_the_order_of_the_rows_and_the_unit_of_time_change_nothing():
    table = events(1000).with_columns(pl.col("day").floor())
    first = hs.LinkPredictor(horizon=7).fit(timed(table)).top(20)
    dates = (pl.col("day") + 19_000).cast(pl.Int32).cast(pl.Date)
    graph = timed(table.with_columns(dates).sample(fraction=1, shuffle=True, seed=0))
    second = hs.LinkPredictor(horizon="1w").fit(graph).top(20)
    assert first.drop("probability").equals(second.drop("probability"))
    np.testing.assert_allclose(first["probability"], second["probability"], rtol=0.01)


def test_random_times_leave_the_ranking_as_it_is_without_them():
    whole = hs.simulate_blocks(90, 0.05 + 0.3 * np.eye(3)).graph
    edges = whole.names.pairs_frame(*whole.links.nonzero()).filter(
        pl.col("source") < pl.col("target")
    )
    graph = timed(edges.with_columns(day=np.random.default_rng(0).random(edges.height)))
    with_times, without = (
        hs.LinkPredictor().fit(x).top() for x in (graph, replace(graph, events=None))
    )
    assert with_times.drop("probability").equals(without.drop("probability"))


@pytest.mark.parametrize(
    ("start", "step", "horizon", "length"),
    [
        (0, 1, 30, 30),
        (0, 1, "2.5", 2.5),
        (1.6e9, DAY, "30d", 30 * DAY),
        (1.6e12, 1000 * DAY, "2 weeks", 14_000 * DAY),
        (1.6e9, DAY, timedelta(hours=12), DAY / 2),
        (0, 1, "30d", "unit is unknown"),
        (0, 1, 101, "longer than the history"),
        (1.6e12, 1000 * DAY, "101d", "101 days, is longer than the history, 100 days"),
        (0, 1, "soon", "Can't read the horizon"),
        (0, 1, "5m", "Can't read the horizon"),
        (0, 1, -3, "above 0"),
    ],
)
def test_a_horizon_is_read_in_the_unit_of_the_times(start, step, horizon, length):
    graph = timed({"source": [0, 1], "target": [1, 2], "day": [start, start + 100 * step]})
    if isinstance(length, str):
        with pytest.raises(hs.InputError, match=length):
            history.horizon_length(horizon, graph)
    else:
        assert history.horizon_length(horizon, graph) == length


@pytest.mark.filterwarnings("ignore::halfseen.InputWarning")
@pytest.mark.parametrize("days", [[1, 1, 1, 2], [1, 2, 2, 2], [1, 2, 3, 400], [5, 5, 5, 5]])
def test_a_very_short_history_gives_an_answer_or_says_why_not(days):
    graph = timed({"source": [0, 1, 2, 0], "target": [1, 2, 3, 4], "day": days})
    if len(set(days)) == 1:
        with pytest.raises(hs.InputError, match="same time"):
            hs.LinkPredictor().fit(graph)
    else:
        top = hs.LinkPredictor(repeats=True).fit(graph).top()
        assert top.height == 10 and top["probability"].is_between(0, 1).all()


def test_a_network_that_only_grows_is_pointed_out():
    later = np.arange(3, 80).repeat(3)
    earlier = (later * np.random.default_rng(0).random(len(later)) ** 2).astype(int)
    with pytest.warns(hs.InputWarning, match="brings a new node"):
        model = hs.LinkPredictor().fit(timed({"source": later, "target": earlier, "day": later}))
    assert "times" in model.summary["side_data_left_out"]
