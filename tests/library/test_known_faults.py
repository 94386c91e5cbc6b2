"""Mistakes that other libraries have shipped, each with its right value."""

import math

import numpy as np
import pytest
import scipy.sparse
import torch
from torch.distributions import Normal
from torch.testing import assert_close

import rbmlib as rl
from rbmlib import toys
from rbmlib.estimators import reinforce, reparametrize
from rbmlib.sklearn import BernoulliRBM

BARS = rl.datasets.bars_and_stripes()


def by_fit(X, n, **options):
    rl.fit(model := rl.RBM(X.shape[1], n), X, epochs=20, seed=0, **options)
    return model


def by_estimator(X, n, **options):
    return BernoulliRBM(n, n_iter=20, random_state=0, **options).fit(X).to_model()


both = pytest.mark.parametrize("train", [by_fit, by_estimator])


def test_a_weight_of_100_overflows_nothing():
    model = rl.RBM.from_parameters(
        *(torch.tensor(x) for x in ([[100.0]], [0.0], [0.0]))
    )
    (F := model.free_energy([1])).backward()
    assert (F.item(), model.W.grad.item()) == (-100, -1)


@both
def test_a_short_batch_is_not_weighed_against_all_the_chains(train):
    coins = np.random.default_rng(0).random((1001, 20)) < 0.5
    v = rl.sample(train(coins, 16, batch_size=100), 2000, 50, seed=0)
    assert v.mean() == pytest.approx(0.5, abs=0.03)


def test_nor_is_one_that_is_given_to_partial_fit():
    rbm, rng = BernoulliRBM(8, batch_size=100, random_state=0), np.random.default_rng(0)
    for _ in range(100):
        rbm.partial_fit(rng.random((20, 12)) < 0.5)
    assert rl.sample(rbm.to_model(), 2000, 50, seed=0).mean() == pytest.approx(
        0.5, abs=0.04
    )


def test_a_swap_uses_the_tempered_energy():
    model = rl.RBM.from_parameters([[4.0]] * 4, [-2.0], [-4.0] * 4)
    v = rl.sample(model, 20_000, 100, sampler=rl.ParallelTempering([1, 0.3]), seed=0)
    assert v.mean() == pytest.approx(0.668, abs=4.5 * 0.47 / 20_000**0.5)


def test_gibbs_draws_fresh_noise_at_each_call_and_the_same_in_each_run():
    def walk():
        rbm = BernoulliRBM(3, random_state=0).fit(BARS)
        return np.stack([rbm.gibbs(BARS), rbm.gibbs(BARS)])

    assert (walk()[0] != walk()[1]).any() and (walk() == walk()).all()


@both
def test_very_sparse_rows_get_features_that_differ(train):
    rng = np.random.default_rng(0)
    topic = np.arange(400)[:, None] % 2 == np.arange(1000) // 20
    X = scipy.sparse.csr_array(rng.random(topic.shape) < 0.4 * topic)
    assert train(X, 8)(X).std(0).max() > 0.05


@pytest.mark.parametrize("form", [bool, np.uint8, np.float32, scipy.sparse.csr_matrix])
def test_every_dtype_gives_the_same_result_and_a_float_one_is_kept(form):
    X = BARS.astype(form) if form.__name__ != "csr_matrix" else form(BARS.astype(float))
    got, want = (
        BernoulliRBM(3, random_state=0).fit(x) for x in (X, BARS.astype(float))
    )
    assert (got.components_ == want.components_).all()
    dtype = np.float32 if form is np.float32 else np.float64
    assert got.transform(X).dtype == got.components_.dtype == dtype
    np.testing.assert_allclose(got.transform(X), want.transform(BARS), atol=1e-6)


@both
def test_pixels_are_refused_with_their_range_and_a_remedy(train):
    with pytest.raises(ValueError, match="from 0 to 255.* 255"):
        train(255 * BARS.astype(int), 2)


@pytest.mark.parametrize("visible", ["binary", "gaussian"])
def test_a_column_that_never_varies(visible):
    data = np.hstack([BARS, np.zeros((16, 1)), np.ones((16, 1))])
    rl.fit(model := rl.RBM(11, 3, visible=visible), data, epochs=200, seed=0)
    assert rl.log_likelihood(model, data).isfinite().all()


def test_divergence_is_named_and_finite_parameters_survive():
    model = rl.RBM(9, 4, visible="gaussian")
    with pytest.raises(ValueError, match="diverged"):
        rl.fit(model, BARS, optimizer=torch.optim.SGD, lr=1e4, seed=0)
    assert all(p.isfinite().all() for p in model.parameters())


def test_gaussian_draws_have_the_energys_variance_and_are_scaled_once():
    model = rl.RBM.from_parameters([[0.0]], [0.0], [0.0], sigma=3.0)
    assert (model.energy([3], [0]) - model.energy([0], [0])).item() == pytest.approx(
        0.5
    )
    assert rl.sample(model, 20_000, 2, seed=0).std() == pytest.approx(3, abs=0.07)
    rl.fit(
        model := rl.RBM(1, 1, visible="gaussian"), [[0], [4]], epochs=2, batch_size=1
    )
    rl.fit(model, [[50], [70]], epochs=1)
    assert (model.noise.loc.item(), model.noise.scale.item()) == (2, 2)


def test_pools():
    small, large = rl.units.Pooled(1, 2, 2, 2), rl.units.Pooled(1, 3, 3, 3)
    for field, share in (0.0, 1 / 5), (1000.0, 1 / 4):
        assert_close(
            small.mean(torch.full((1, 2, 2), field)), torch.full((1, 2, 2), share)
        )
    assert large.n_states == 10


def test_reverse_weights_average_to_z0_over_z():
    model, rng = toys.random_rbm(4, 3), torch.Generator().manual_seed(0)
    v, p = rl.exact_distribution(model)
    start = v[torch.multinomial(p, 20_000, replacement=True, generator=rng)]
    with torch.no_grad():
        w = rl.annealing.anneal(
            model.machine(), 0 * model.b, [1, 0.7, 0.3, 0], start, rng
        )[0].exp()
    want = math.exp(7 * math.log(2) - rl.exact_log_z(model))
    assert abs(w.mean() - want) < 4.5 * w.std() / 20_000**0.5


def test_a_missed_mode_never_gives_probabilities_past_1():
    needle = rl.RBM.from_parameters([[8.0] * 40], [-4.0] * 40, [-150.0])
    rows = np.array([[0] * 40] * 50 + [[1] * 40])
    with pytest.raises(ValueError, match="missed a mode"):
        rl.ais_log_z(needle, rows, temperatures=100, anchored=False, seed=0)
    z = rl.ais_log_z(needle, rows, temperatures=100, seed=0)
    assert abs(z.value - rl.exact_log_z(needle)) < 4.5 * z.stderr < 0.2


def test_sizes_that_all_differ():
    given = rl.ConditionalRBM(3, 5, 7).given(np.ones((2, 7)))
    assert given.hidden_mean(np.ones((2, 3))).shape == (2, 5)


# Stopping and resuming is in test_long_runs.py, and the value in a gap in
# test_missing.py.


@pytest.mark.parametrize("estimator", [reparametrize, reinforce])
def test_both_estimators_on_a_square(estimator):
    mu, sigma = (torch.tensor(x, requires_grad=True) for x in (1.5, 0.5))
    with torch.random.fork_rng():
        torch.manual_seed(0)
        (value := estimator(torch.square, Normal(mu, sigma), 400_000)).backward()
    got = [value.item(), mu.grad.item(), sigma.grad.item()]
    assert got == pytest.approx([2.5, 3, 1], abs=4.5 * 10 / 400_000**0.5)
