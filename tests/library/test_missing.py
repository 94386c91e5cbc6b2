import numpy as np
import pytest
import scipy.sparse
import torch
from families import tiny_given
from sklearn.datasets import load_wine
from torch.testing import assert_close

import rbmlib as rl
from rbmlib import toys
from rbmlib.arguments import generator
from rbmlib.guessing import imputation_r2
from rbmlib.missing import FILL, filled

BARS = rl.datasets.bars_and_stripes().astype(float)
NAN = float("nan")
ROWS = torch.tensor([[1, NAN, 0, NAN], [NAN] * 4, [0, 1, 1, 0], [NAN, NAN, NAN, 1]])


def holes(x, share, seed=0):
    return np.where(np.random.default_rng(seed).random(x.shape) < share, np.nan, x)


def fits(states, rows):
    """For each row, which states agree with all that it knows."""
    return ((states == rows[:, None]) | rows[:, None].isnan()).all(-1)


def known_log_p(model, rows):
    v, h = toys.all_states(model.visible), toys.all_states(model.hidden)
    log_p = (-model.energy(v[:, None], h)).logsumexp(1).log_softmax(0)
    return log_p.where(fits(v, rows), -torch.inf).logsumexp(1)


def mixed():
    model = rl.RBM(5, 3, visible=[("binary", 2), ("categorical", 3)]).double()
    for p in model.parameters():
        p.data.normal_(generator=generator(p.numel()))
    return model, torch.tensor([[1, NAN, NAN, NAN, NAN], [NAN, 0, 0, 1, 0]])


@pytest.mark.parametrize("case", [(toys.random_rbm(4, 3), ROWS), mixed()])
def test_likelihood_and_imputation_agree_with_enumeration(case):
    model, rows = case
    got = rl.log_likelihood(model, rows, missing=True)
    assert_close(got, known_log_p(model, rows).detach())
    v, p = rl.exact_distribution(model)
    weights = fits(v, rows) * p
    want = weights @ v / weights.sum(1, keepdim=True)
    stderr = 0.5 / 4000**0.5
    means = rl.impute(model, rows, chains=4000, steps=40, seed=0)
    assert_close(means, want, atol=4.5 * stderr, rtol=0)
    draws = rl.impute(model, rows.repeat(4000, 1), draw=True, steps=40, seed=0)
    assert draws.unique().tolist() == [0, 1]
    assert_close(draws.view(4000, *rows.shape).mean(0), want, atol=4.5 * stderr, rtol=0)


def test_a_gaussian_gap_is_integrated_out():
    W, sigma = [[1.0, -0.7], [0.4, 0.9]], [0.5, 3.0]
    model = rl.RBM.from_parameters(W, [0.2, -0.3], [0.1, -1.0], sigma)
    grid = torch.linspace(-30, 30, 2001).double()
    p = rl.log_likelihood(model, torch.stack([0 * grid + 0.8, grid], 1)).exp()
    got = rl.log_likelihood(model, [[0.8, NAN]], missing=True).exp()
    assert got.item() == pytest.approx(torch.trapezoid(p, grid).item())
    mean = rl.impute(model, [[0.8, NAN]], chains=2000, steps=40, seed=0)[0, 1]
    assert abs(mean - p @ grid / p.sum()) < 4.5 * 3 / 2000**0.5


def test_each_row_is_filled_under_its_own_context():
    given, rows = tiny_given("conditional"), torch.tensor([[1, NAN, NAN], [NAN, 0, 1]])
    v, p = rl.exact_distribution(given)
    weights = fits(v, rows) * p.T
    assert_close(rl.log_likelihood(given, rows, missing=True), weights.sum(1).log())
    means = rl.impute(given, rows, chains=4000, steps=30, seed=0)
    assert_close(means, weights @ v / weights.sum(1, keepdim=True), atol=0.035, rtol=0)


def test_the_training_gradient_is_that_of_the_known_entries():
    model, rng, estimates = toys.random_rbm(4, 3).requires_grad_(), generator(0), []
    (want,) = torch.autograd.grad(known_log_p(model, ROWS).mean(), model.W)
    for samples in rl.sample(model, 40_000, 50, seed=rng).chunk(100):
        v = filled(model.machine(), ROWS.double().repeat(100, 1), 0.5, FILL, rng)
        with torch.no_grad():
            model.contrast(model.machine(), v, samples)
        estimates.append(-model.W.grad.clone())
    estimates = torch.stack(estimates)
    assert ((estimates.mean(0) - want).abs() < 4.5 * estimates.std(0) / 10).all()


@pytest.mark.parametrize("scale", [1, 0.9], ids=["bits", "fractions"])
def test_gaps_are_not_zeros(scale):
    data = holes(scale * np.tile(BARS, (25, 1)), 0.4)
    model, zeros = rl.RBM(9, 10), rl.RBM(9, 10)
    rl.fit(model, data, missing=True, epochs=750, seed=0)
    rl.fit(zeros, np.nan_to_num(data), epochs=750, seed=0)
    v, p = rl.exact_distribution(model)
    assert (p @ v).mean() == pytest.approx(0.5 * scale, abs=0.03)
    assert rl.log_likelihood(model, BARS).mean() > -4.3
    assert rl.log_likelihood(zeros, BARS).mean() < -5


def test_a_model_starts_from_the_known_entries_alone():
    data = holes(np.random.default_rng(1).normal(7, 3, (50, 2)), 0.4)
    real, bits = rl.RBM(2, 1, visible="gaussian"), rl.RBM(1, 1)
    rl.fit(real, data, missing=True, epochs=1, lr=0)
    np.testing.assert_allclose(real.noise.loc, np.nanmean(data, 0), rtol=1e-6)
    np.testing.assert_allclose(real.noise.scale, np.nanstd(data, 0), rtol=1e-6)
    rl.fit(bits, [[1], [1], [1], [0], [NAN]] * 200, missing=True, epochs=1, lr=0)
    assert bits.b.sigmoid().item() == pytest.approx(0.75, abs=0.001)


def test_imputation_r2_is_the_share_of_squared_error_explained():
    """The model always guesses 0.8, the mean is 0.5, and every hidden entry is 1."""
    model = rl.RBM.from_parameters([[0.0, 0.0]], [np.log(4)] * 2, [0.0])
    v = torch.tensor([[1, NAN], [NAN, 1]]).double()
    with torch.no_grad():
        got = imputation_r2(v.new_full((2,), 0.5), model, v)
    assert got.item() == pytest.approx(1 - 0.2**2 / 0.5**2)


def test_every_way_to_mark_a_gap_gives_the_same_model():
    gaps, models = np.isnan(holes(BARS, 0.3)), []
    masked = [np.ma.array(np.where(gaps, x, BARS), mask=gaps) for x in (0, 1, 1e30)]
    nans = np.where(gaps, NAN, BARS)
    for data in (
        *masked,
        list(masked[1]),
        nans,
        torch.tensor(nans),
        scipy.sparse.csr_array(nans),
    ):
        models.append(rl.RBM(9, 4))
        rl.fit(models[-1], data, missing=True, epochs=5, batch_size=6, seed=0)
        assert torch.equal(models[-1].W, models[0].W)
    by_mask = rl.impute(models[0], np.where(gaps, 7, BARS), ~gaps, seed=0)
    assert torch.equal(by_mask, rl.impute(models[0], masked[2], seed=0))
    assert_close(by_mask[~gaps], torch.tensor(BARS[~gaps]).float(), rtol=0, atol=0)


def test_it_beats_column_means_on_the_wines():
    wine = load_wine().data
    data, model = holes(wine, 0.2), rl.RBM(13, 16, visible="gaussian")
    rl.fit(model, data, missing=True, epochs=500, seed=0)

    def error(guess):
        return np.mean(((guess - wine) / wine.std(0))[np.isnan(data)] ** 2)

    assert error(rl.impute(model, data, seed=0).numpy()) < 0.7 * error(
        np.nanmean(data, 0)
    )


def test_the_pretrained_model_inpaints_digits():
    v = (rl.datasets.mnist_sample()[0][::50] > 127).astype(float)
    known = np.arange(784) % 28 < 14
    guess = rl.impute(rl.pretrained("mnist-500"), v, known, seed=0).numpy()
    assert np.mean((guess - v)[:, ~known] ** 2) < 0.85 * v.var(0)[~known].mean()


@pytest.mark.parametrize(
    ("model", "shape", "options"),
    [
        (rl.ConvRBM(1, 2, 2, visible="gaussian"), (16, 1, 3, 3), {}),
        (rl.ConditionalRBM(9, 3, 2), (16, 9), {"context": BARS[:, :2]}),
        (rl.Trials(9, 3, 2), (16, 9), {}),
        (rl.RBM(9, 40), (16, 9), {"validation": BARS, "patience": 2}),
    ],
)
def test_other_models_train_with_gaps_and_resume(model, shape, options, tmp_path):
    data, path = holes(BARS, 0.3).reshape(shape), tmp_path / "run"
    options = options | {"missing": True, "epochs": 4, "seed": 0}
    rl.save(model, tmp_path / "new")
    history = rl.fit(model, data, **options)
    assert np.isfinite(history["imputation_r2"]).all()
    stop = [lambda run: run.stop()]
    rl.fit(rl.load(tmp_path / "new"), data, checkpoint=path, callbacks=stop, **options)
    rl.fit(resumed := rl.load(tmp_path / "new"), data, checkpoint=path, **options)
    assert torch.equal(resumed.W, model.W)


GAPPY = holes(BARS, 0.2)


@pytest.mark.parametrize(
    ("model", "data", "options", "words"),
    [
        (rl.RBM(9, 2), GAPPY, {"missing": False}, "missing=True"),
        (rl.RBM(9, 2), 3 * GAPPY, {}, "0 to 3"),
        (rl.RBM(9, 2), GAPPY, {"monitors": ["pseudo_likelihood"]}, "imputation_r2"),
        (rl.RBM(2, 2, visible="gaussian"), [[1, NAN]], {}, "Column 1 is all gaps"),
        (rl.RBM(2, 2, visible="categorical"), [[1, NAN]], {}, "all known"),
        (rl.RNNRBM(9, 2, 2), GAPPY, {}, "Fill the gaps first"),
        (rl.ClassificationRBM(9, 2, 2), GAPPY, {"labels": [0] * 16}, "Fill the gaps"),
    ],
)
def test_refusals(model, data, options, words):
    with pytest.raises(ValueError, match=words):
        rl.fit(model, data, **{"missing": True} | options)
    assert model.blank


def test_too_large_a_sum_over_gaps_is_refused():
    with pytest.raises(ValueError, match="2\\^32"):
        rl.log_likelihood(rl.RBM(9, 40), GAPPY, missing=True)
