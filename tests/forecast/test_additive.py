import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.interpolate import CubicSpline, make_smoothing_spline
from scipy.optimize import minimize

from halfseen import InputError
from halfseen.forecast import AdditiveModel
from halfseen.forecast.models.additive.design import DesignMatrix
from halfseen.forecast.models.additive.fitting import Target, fit_groups
from halfseen.forecast.models.additive.formula import parse_formula
from halfseen.forecast.models.additive.splines import make_spline


@pytest.fixture(scope="module")
def planted():
    rng = np.random.default_rng(0)
    x, z, turn = rng.random((3, 1500))
    kind = rng.choice(["a", "b"], 1500)
    truth = np.sin(2 * np.pi * turn) + np.where(kind == "a", 4 * x**2, 1 - x) + 3 * x * z
    noise = 0.1 * rng.standard_normal(1500)
    return pl.DataFrame(
        {"x": x, "z": z, "turn": turn, "kind": kind, "truth": truth, "y": truth + noise}
    )


@pytest.mark.parametrize(("basis", "ends"), [("cr", "natural"), ("cc", "periodic")])
def test_cubic_bases_and_their_penalties(basis, ends):
    rng = np.random.default_rng(1)
    knots = np.sort(np.r_[0, rng.random(6), 1])
    spline = make_spline(basis, knots)
    coefficients = rng.standard_normal(len(spline.roughness))
    grid = np.linspace(0, 1, 20_001)
    values = coefficients @ spline(knots)
    values[-1] = values[0] if basis == "cc" else values[-1]
    exact = CubicSpline(knots, values, bc_type=ends)
    np.testing.assert_allclose(coefficients @ spline(grid), exact(grid), atol=1e-9)
    beyond = exact(0.5) if basis == "cc" else exact(1) + 0.5 * exact(1, 1)
    assert coefficients @ spline(np.array([1.5]))[:, 0] == pytest.approx(beyond)
    curvatures = [np.gradient(np.gradient(row, grid), grid) for row in spline(grid)[2:]]
    ratios = np.trapezoid(np.square(curvatures), grid) / spline.roughness[2:]
    np.testing.assert_allclose(ratios, ratios[0], rtol=0.01)


def test_a_knot_at_every_point_gives_a_smoothing_spline():
    x = np.linspace(0, 1, 30)
    y = np.sin(5 * x) + 0.2 * np.random.default_rng(2).standard_normal(30)
    fitted = AdditiveModel(terms="y ~ s(x, k=30)").fit({"x": x, "y": y}).predict({"x": x})

    def distance(log_penalty):
        return np.sum((make_smoothing_spline(x, y, lam=np.exp(log_penalty[0]))(x) - fitted) ** 2)

    assert minimize(distance, [-7], method="Nelder-Mead", tol=1e-9).fun < 1e-10


def test_smoothing_maximises_the_restricted_likelihood(planted):
    rows = planted.head(120)
    model = AdditiveModel(terms="y ~ s(turn, k=8) + s(x, k=6)").fit(rows)
    design = model.fit_.design
    matrix = design.matrix(
        {name: rows[name].to_numpy() for name in ("turn", "x")}, np.arange(120)
    ).T
    penalties, y = design.penalties, rows["y"].to_numpy()
    random = penalties.sum(axis=0) > 0
    fixed = np.column_stack([np.ones(120), matrix[:, ~random]])
    contrasts = np.linalg.svd(fixed)[0][:, fixed.shape[1] :]

    def score(log_smoothing):
        effects = (
            contrasts.T @ matrix[:, random] / np.sqrt(np.exp(log_smoothing) @ penalties[:, random])
        )
        covariance, seen = np.eye(len(effects)) + effects @ effects.T, contrasts.T @ y
        spread = seen @ np.linalg.solve(covariance, seen)
        return len(seen) * np.log(spread) + np.linalg.slogdet(covariance)[1]

    best = minimize(score, [0.0, 0.0], method="Nelder-Mead")
    assert score(model.fit_.log_smoothing[0]) == pytest.approx(best.fun, abs=1e-3)


def test_planted_effects_come_back(planted):
    terms = "y ~ s(turn, bs='cc') + s(x, by=kind) + te(x, z, k=c(4, 4))"
    model = AdditiveModel(terms=terms, periods={"turn": (0, 1)}).fit(planted)
    np.testing.assert_allclose(model.predict(planted), planted["truth"], atol=0.08)
    np.testing.assert_allclose(model.effects(planted).sum_horizontal(), model.predict(planted))
    curve = model.curve("s(turn)")
    assert np.ptp(curve["effect"].to_numpy() - np.sin(2 * np.pi * curve["turn"].to_numpy())) < 0.06
    assert model.curve("s(x):kind", points=7).shape == (14, 3)


def test_lines_and_factors_are_least_squares(planted):
    is_a = (planted["kind"] == "a").to_numpy()
    matrix = np.column_stack([is_a, ~is_a, is_a * planted["x"], ~is_a * planted["x"].to_numpy()])
    expected = matrix @ np.linalg.lstsq(matrix, planted["y"])[0]
    for model in AdditiveModel(terms="kind + x:kind"), AdditiveModel(terms="x", by="kind"):
        np.testing.assert_allclose(model.fit(planted, "y").predict(planted), expected, atol=1e-6)


def test_correlated_errors_give_generalised_least_squares():
    rng = np.random.default_rng(3)
    x, y, rows = *rng.standard_normal((2, 40)), np.arange(40)
    design = DesignMatrix.learn(parse_formula("x")[1], {"x": x}, {}, shrink=False)
    (fit,) = fit_groups(design, {"x": x}, [Target(y)], [rows], carried=0.6 * (rows > 0))
    precision = np.linalg.inv(0.6 ** np.abs(rows[:, None] - rows))
    matrix = np.column_stack([np.ones(40), x])
    expected = matrix @ np.linalg.solve(matrix.T @ precision @ matrix, matrix.T @ precision @ y)
    np.testing.assert_allclose(fit.explain({"x": x}, rows, 0 * rows)[0], expected, atol=1e-7)


def test_gaps_and_new_levels(planted):
    model = AdditiveModel(terms="y ~ kind + s(`x`)").fit(planted)
    assert np.isnan(model.predict({"kind": ["a", None], "x": [None, 0.5]})).all()
    with pytest.raises(InputError, match="row 2: the model never saw 'c'"):
        model.predict({"kind": ["a", "c"], "x": [0.5, 0.5]})


@pytest.mark.parametrize(
    "terms",
    ["", "s(x", "log(x)", "s(x, k=2)", "s(x, bs='tp')", "x * z", "s(x, k=print(1))", "s(nothing)"],
)
def test_bad_formulas_are_refused(planted, terms):
    with pytest.raises(InputError):
        AdditiveModel(terms=terms).fit(planted, "y")


def test_terms_with_one_name_are_both_kept():
    x = np.arange(300.0) % 3
    table = {"x": x, "temp.max": np.arange(300.0), "y": 1.0 * (x == 1)}
    model = AdditiveModel(terms="y ~ 1 + factor(x) + x + temp.max").fit(table)
    assert model.terms_ == ["x", "x'", "temp.max"]
    np.testing.assert_allclose(model.predict(table), table["y"], atol=1e-5)


NAMES = st.sampled_from(["x", "f", "`a b`", "y", "nothing", "1", "lambda", "x.y", "-x", ""])
OPTIONS = st.sampled_from(
    [
        "",
        "",
        ", k=4",
        ", k=c(3, 4)",
        ", k=-1",
        ", k=4.5",
        ", k=1e999",
        ", k={[]}",
        ", bs='cc'",
        ", bs='cp'",
        ", bs='ps'",
        ", bs=[[]]",
        ", by=factor(f)",
        ", by=x",
        ", by=s(x)",
        ", **x",
        ", x",
    ]
)
TERM = NAMES | st.builds("{}({}{})".format, st.sampled_from(["s", "te", "factor"]), NAMES, OPTIONS)
JOINT = st.sampled_from([" + ", " + ", " + ", ":", "*", "~", "(", ")", "`", "#", "\0", "\n", "'"])


@settings(max_examples=300, deadline=None, derandomize=True, database=None)
@given(TERM, st.lists(st.builds(str.__add__, JOINT, TERM), max_size=2))
def test_any_formula_fits_or_is_refused(first, others):
    x = np.linspace(0, 1, 40)
    table = {"x": x, "f": ["u", "v"] * 20, "a b": x**2, "y": np.sin(6 * x)}
    try:
        model = AdditiveModel(terms=first + "".join(others)).fit(table, "y")
    except InputError:
        return
    predictions = model.predict(table)
    assert np.mean((predictions - table["y"]) ** 2) <= table["y"].var() + 1e-9
    np.testing.assert_allclose(model.effects(table).sum_horizontal(), predictions, atol=1e-6)
