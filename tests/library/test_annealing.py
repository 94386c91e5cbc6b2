import math

import numpy as np
import pytest
import torch
from torch.testing import assert_close

import rbmlib as rl
from rbmlib import annealing, toys
from rbmlib.annealing import MissedMode
from rbmlib.scores import Collapsed, Estimated


def exact_samples(model, n, seed=0):
    V, p = rl.exact_distribution(model)
    return V[p.multinomial(n, True, generator=torch.Generator().manual_seed(seed))]


def needle(m=60, n=1):
    """Nearly all of Z belongs to the row of ones, which nothing leads towards."""
    W, c = torch.zeros(n, m), torch.zeros(n)
    W[0], c[0] = 12, -12 * m + m * math.log(2) + 3
    return rl.RBM.from_parameters(W, torch.zeros(m), c)


def coins(rows, m):
    return torch.rand(rows, m, generator=torch.Generator().manual_seed(1)) < 0.5


@pytest.mark.parametrize("temperatures", [2, 3, 8])
@pytest.mark.parametrize("anchored", [False, True])
def test_weights_average_to_z_however_short_the_run(temperatures, anchored):
    model = toys.random_rbm(5, 3, scale=1)
    z = rl.ais_log_z(
        model, [[0, 1, 1, 0, 1]], 100_000, temperatures, anchored=anchored, seed=0
    )
    ratio = (z.log_weights - rl.exact_log_z(model)).exp()
    assert abs(ratio.mean() - 1) < 4.5 * ratio.std() / 100_000**0.5 < 0.05
    seen, unseen = ratio.std() / ratio.mean() / 100_000**0.5, anchored * 1.5e-5
    assert z.stderr == pytest.approx(math.hypot(seen, unseen))
    assert z.ess == pytest.approx(ratio.sum() ** 2 / ratio.square().sum())


def test_reverse_weights_from_exact_samples_average_to_z0_over_z():
    model, n = toys.random_rbm(5, 3), 100_000
    b0, v = torch.linspace(-1, 1, 5).double(), exact_samples(model, n)
    log_w, _ = annealing.anneal(
        model.machine(), b0, [1, 0.6, 0.3, 0], v, torch.Generator()
    )
    z0 = 2**3 * (1 + b0.exp()).prod()
    ratio = log_w.exp() * math.exp(rl.exact_log_z(model)) / z0
    assert abs(ratio.mean() - 1) < 4.5 * ratio.std() / n**0.5 < 0.05


def test_raise_estimates_the_probability_that_annealing_ends_at_a_row():
    model, V = toys.random_rbm(3, 4), toys.all_states(3)
    base = V[[1, 1, 4]]
    b0, beta = torch.logit((base.sum(0) + 1) / 5), annealing.schedule(3)[1]
    middle = rl.RBM.from_parameters(
        beta * model.W, b0.lerp(model.b, beta), beta * model.c
    )
    p_ann = (V @ b0).softmax(0) @ toys.transition_matrix(middle).detach()
    back = rl.raise_log_likelihood(
        model, V[[2, 5]], 50_000, 3, rows=2, base=base, seed=0
    )
    w = (back.log_weights - model.free_energy(V[[2, 5]])[back.rows]).exp()
    assert_close(back.log_p, w.mean(0).log())
    error = w.mean(0) - p_ann[[2, 5]][back.rows]
    assert (error.abs() < 4.5 * w.std(0) / 50_000**0.5).all()


def test_the_control_variate_speaks_for_the_rows_that_were_not_annealed():
    model = toys.random_rbm(16, 6)
    v = exact_samples(model, 2000)
    back = rl.raise_log_likelihood(model, v, temperatures=1000, rows=20, seed=0)
    scores = rl.log_likelihood(model, v)
    assert abs(back.value - scores.mean()) < 4.5 * back.stderr < 0.1
    assert back.stderr < scores.std() / 20**0.5 / 10
    assert_close(back.log_p, scores[back.rows], atol=0.2, rtol=0)


@pytest.mark.parametrize(
    ("m", "n", "scale", "K"), [(12, 8, 1, 30), (30, 10, 1, 200), (8, 20, 1.5, 100)]
)
def test_error_bars_cover_the_truth_as_often_as_they_claim(m, n, scale, K):
    one, repeats = toys.random_rbm(m, n, scale).float(), 400
    copies = rl.Trials.from_parameters(*([p] * repeats for p in one.parameters()))
    z = rl.ais_log_z(copies, rl.sample(one, 10, 50, seed=0), 100, K, seed=0)
    sigmas = np.abs(np.array(z.value) - rl.exact_log_z(one)) / z.stderr
    for width, claim in (1, 0.683), (2, 0.954):
        noise = (claim * (1 - claim) / repeats) ** 0.5
        assert abs((sigmas < width).mean() - claim) < 3.5 * noise


def test_the_fast_and_plain_paths_both_cover_a_wide_model():
    v, model = rl.datasets.mnist_sample()[0][:1000] > 127, rl.RBM(784, 16)
    rl.fit(model, v, epochs=20, weight_decay=0.003, seed=0)
    with rl.fast.off():
        plain = rl.ais_log_z(model, v, temperatures=4000, seed=0)
    for z in plain, rl.ais_log_z(model, v, temperatures=4000, seed=0):
        assert abs(z.value - rl.exact_log_z(model)) < 4.5 * z.stderr < 0.5


def test_a_missed_mode_is_refused_by_every_route():
    model, ones = needle(), torch.ones(1, 60)
    data = torch.cat([coins(300, 60), ones])
    blind = rl.ais_log_z(model, data[:-1], temperatures=300, anchored=False, seed=0)
    assert blind.ess > 90 and rl.exact_log_z(model) - blind.value > 2.9
    with pytest.raises(MissedMode, match="missed a mode"):
        rl.ais_log_z(model, data, temperatures=300, anchored=False, seed=0)
    with pytest.raises(MissedMode):
        rl.raise_log_likelihood(model, data, 2, 300, rows=10, seed=0)
    for log_z in blind, blind.value:
        with pytest.raises(MissedMode):
            rl.log_likelihood(model, ones, log_z)


@pytest.mark.parametrize("seed", range(8))
def test_probabilities_of_distinct_rows_never_sum_past_one(seed):
    model, V = toys.random_rbm(4, 3), toys.all_states(4)
    repeated = torch.cat([V, V, V.where(V > 0, -0.0)])
    z = rl.ais_log_z(model, repeated, temperatures=50, seed=seed)
    assert 0.9 < (-model.free_energy(V) - z.value).exp().sum() <= 1 + 1e-12


def test_a_large_model_is_scored_with_its_error_reported():
    """Two independent halves are too large to enumerate together, but not apart."""
    halves = [toys.random_rbm(20, 16, 0.5, seed) for seed in (0, 1)]
    W, b, c = zip(*(half.parameters() for half in halves), strict=True)
    model = rl.RBM.from_parameters(torch.block_diag(*W), torch.cat(b), torch.cat(c))
    v = coins(3, 40)
    with pytest.warns(Estimated, match=r"\d ± 0\.\d\d \(effective") as caught:
        scores = rl.log_likelihood(model, v)
    assert caught[0].filename == __file__
    exact = sum(map(rl.log_likelihood, halves, v.chunk(2, 1)))
    assert (scores - exact).abs().max() < 4.5 * scores.log_z.stderr < 0.1
    assert_close(rl.log_likelihood(model, v, scores.log_z), scores)


def test_collapsed_weights_are_refused():
    model, v = toys.random_rbm(40, 40, 3), coins(5, 40)
    z = rl.ais_log_z(model, v, temperatures=10, anchored=False, seed=0)
    assert z.ess < 3
    with pytest.raises(Collapsed, match="collapsed.*temperatures=100_000"):
        rl.log_likelihood(model, v, z)


def test_seeds_repeat_and_grey_rows_give_base_rates():
    model, grey = toys.random_rbm(5, 3), np.full((4, 5), 0.3)
    runs = [rl.ais_log_z(model, grey, 10, 20, seed=s).value for s in (1, 1, 2)]
    assert runs[0] == runs[1] != runs[2]


@pytest.mark.parametrize("estimate", [rl.ais_log_z, rl.raise_log_likelihood])
@pytest.mark.parametrize(
    "options", [{"chains": 0}, {"temperatures": 1}, {"data": [[0, 2]]}]
)
def test_bad_arguments_are_named(estimate, options):
    with pytest.raises(ValueError, match=next(iter(options))):
        estimate(rl.RBM(2, 3), **{"data": [[0, 1]]} | options)
