"""Columns of any shape keep it, and still have a proper likelihood."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from families import scramble
from scipy.integrate import trapezoid
from scipy.stats import ks_2samp

import rbmlib as rl
from rbmlib.conformance import check_model

rng, N = np.random.default_rng(0), 800
wealth = rng.normal(size=N)
TABLE = pd.DataFrame(
    {
        "income": np.exp(10 + wealth),
        "children": rng.poisson(0.8, N),
        "visits": rng.negative_binomial(1, 0.03, N),
        "gain": np.where(wealth + rng.normal(size=N) > 1.7, rng.lognormal(8, 1, N), 0),
        "share": rng.beta(0.5, 0.5, N),
        "price": rng.choice([0.99, 4.5, 20.0], N),
        "twin peaks": rng.normal(size=N) + 30 * (wealth > 1),
    }
)


def tiny(*columns, rows=N):
    """A model of these columns with random parameters."""
    table = TABLE[list(columns)][:rows]
    rl.fit(model := rl.TableRBM(table, 2), table, epochs=1, seed=0)
    return scramble(model, 0.5)


@pytest.fixture(scope="module")
def drawn():
    rl.fit(model := rl.TableRBM(TABLE, 10), TABLE, epochs=150, seed=0)
    return rl.sample(model, 4000, seed=0)


@pytest.mark.parametrize("name", TABLE)
def test_a_column_keeps_its_range_and_shape(drawn, name):
    ours, real = drawn[name], TABLE[name]
    assert ours.between(real.min(), real.max()).all() and ours.dtype == real.dtype
    assert ks_2samp(ours, real).statistic < 0.07


def test_gaps_between_values_stay_empty_and_columns_stay_related(drawn):
    assert drawn["price"].isin([0.99, 4.5, 20.0]).mean() > 0.99
    assert drawn["twin peaks"].between(5, 25).mean() < 0.01
    ours, real = (x.corr("spearman")["income"] for x in (drawn, TABLE))
    assert (ours - real).abs().max() < 0.1 and real["gain"] > 0.3


def p(model, x):
    return rl.log_likelihood(model, np.asarray(x, float)[:, None]).exp().numpy()


@pytest.mark.parametrize("name", ["income", "gain", "share", "children", "visits"])
def test_the_likelihood_sums_to_one_in_the_users_units(name):
    model, column = tiny(name, rows=100), TABLE[name][:100]
    if column.dtype.kind == "i":
        total = p(model, np.arange(-50_000, 50_000)).sum()
    else:
        grid = column.median() + column.std() * np.sinh(np.linspace(-9, 9, 400_000))
        total = trapezoid(p(model, grid), grid) + (name == "gain") * p(model, [0])[0]
    assert total == pytest.approx(1, abs=2e-3)


@pytest.mark.parametrize("name", ["visits", "gain"])
def test_samples_follow_the_likelihood_within_bins(name):
    model, n = tiny(name), 100_000
    values = np.arange(30 if name == "visits" else 1)
    seen = (rl.sample(model, n, seed=0).to_numpy() == values).mean(0)
    want = p(model, values)
    assert (abs(seen - want) < 4.5 * np.sqrt(want / n) + 0.03 * want).all()


def test_the_units_conform():
    model = tiny("share", "children", rows=30)
    twin = rl.RBM(2, 2, visible="histogram").double()
    twin.load_state_dict(model.state_dict())
    check_model(twin, [rl.Gibbs(), rl.Jumps(rl.Gibbs())])


def test_a_gap_gets_its_mean_in_the_users_units():
    model = tiny("income", "share")
    rows = pd.DataFrame({"income": np.nan, "share": [0.3] * 20_000})
    draws = rl.impute(model, rows, draw=True, seed=0)["income"]
    mean = rl.impute(model, rows[:20], seed=0)["income"].mean()
    assert abs(mean - draws.mean()) < 4.5 * draws.sem()


def test_a_value_beyond_the_range_is_unlikely_but_possible():
    scores = rl.log_likelihood(tiny("share"), [[0.5], [1.5], [-1e6]])
    assert scores.isfinite().all() and (scores.diff() < -3).all()


@pytest.mark.parametrize(
    "column", [[2.5], [1e-9, 3e-9], [7] * 5, [0, 1e12], [-1.5] * 4 + [0]]
)
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_odd_columns(column, dtype):
    rows = torch.tensor(column, dtype=dtype)[:, None]
    rl.fit(
        model := rl.RBM(1, 2, visible="histogram", dtype=dtype), rows, epochs=3, seed=0
    )
    assert rl.log_likelihood(model, rows).isfinite().all()
    drawn = rl.sample(model, 200, seed=0)
    assert rows.min() <= drawn.min() and drawn.max() <= rows.max()


@pytest.mark.parametrize("rows", [60, 800])
def test_one_outlier_does_not_stretch_the_bulk(rows):
    column = np.append(wealth[: rows - 1], 1e6)[:, None]
    rl.fit(model := rl.RBM(1, 2, visible="histogram"), column, epochs=2, seed=0)
    assert (rl.sample(model, 20_000, seed=0) > 5).float().mean() < 2.5 / rows


def test_sample_matches_a_mask_of_cells_by_name():
    table = TABLE[["share", "visits"]][:40].assign(kind=list("abcd") * 10)
    rl.fit(model := rl.TableRBM(table, 2), table, epochs=1, seed=0)
    known = pd.DataFrame({"kind": True, "visits": True, "share": [False] * 40})
    drawn = rl.sample(model, 40, init=table, known=known, seed=0)
    assert (drawn == table).all().tolist() == [False, True, True]
    assert (drawn["share"] != table["share"]).all()


def test_files_of_both_format_versions_open():
    fixtures = Path(__file__).parents[1] / "fixtures"
    old = rl.load(fixtures / "v1/table-finished.safetensors")
    new = rl.load(fixtures / "table-v2.safetensors")
    assert (old.kinds["x"], new.kinds["x"]) == ("gaussian", "histogram")
    assert old.anchors is None and new.anchors.shape == (20, 3)
    assert rl.sample(new, 500, seed=0)["n"].between(0, 19).all()
