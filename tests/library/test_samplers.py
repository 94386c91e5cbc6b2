import random

import numpy as np
import pytest
import torch
from torch.testing import assert_close

import rbmlib as rl
from rbmlib import conformance, toys


def two_modes(m=8, n=4, w=3.0):
    """Nearly all of the mass is on all-off and all-on, with a high wall between."""
    b = torch.full((m,), -w * n / 2 + 0.1)
    return rl.RBM.from_parameters(
        torch.full((n, m), w), b, torch.full((n,), -w * m / 2)
    )


@pytest.mark.parametrize("k", [1, 3])
def test_one_step_follows_the_transition_matrix(k):
    model = toys.random_rbm(3, 4, scale=3)
    K = torch.linalg.matrix_power(toys.transition_matrix(model), k)
    v = rl.sample(model, 20_000, 1, sampler=rl.Gibbs(k), init=[1, 0, 1], seed=0)
    counts = toys.state_numbers(v).bincount(minlength=8)
    assert conformance.chi_square(counts, K[5]) > conformance.FALSE_ALARM


def test_a_swap_uses_the_energy_and_not_the_free_energy():
    model = rl.RBM.from_parameters([[4.0]] * 4, [-2.0], [-4.0] * 4)
    sampler, n = rl.ParallelTempering([1.0, 0.3]), 40_000
    on = rl.sample(model, n, steps=60, sampler=sampler, seed=0).mean().item()
    assert rl.exact_distribution(model)[1][1].item() == pytest.approx(0.668, abs=5e-4)
    assert on == pytest.approx(0.668, abs=4.5 * (0.668 * 0.332 / n) ** 0.5)


def test_tempering_crosses_a_wall_that_stops_gibbs():
    model, n = two_modes(), 2000
    V, p = rl.exact_distribution(model)
    exact = (p @ V[:, 0]).item()
    options = {"steps": 400, "init": np.zeros(8), "seed": 0}
    assert (
        rl.sample(model, n, sampler=rl.Gibbs(), **options)[:, 0].mean()
        < 0.02
        < exact - 0.5
    )
    tempered = rl.sample(model, n, sampler=rl.ParallelTempering(6), **options)
    assert tempered[:, 0].mean().item() == pytest.approx(exact, abs=4.5 * 0.5 / n**0.5)


def test_every_rung_and_swap_rate_matches_enumeration():
    model, betas, n = toys.random_rbm(3, 2, scale=3), [1.0, 0.6, 0.3, 0.0], 20_000
    sampler = rl.ParallelTempering(betas)
    *_, last = rl.trajectory(model, n, 150, sampler=sampler, seed=0)
    E = toys.energy_table(model).flatten()
    P = [torch.softmax(-beta * E, 0) for beta in betas]
    for p, v in zip(P, last.states, strict=True):
        counts = toys.state_numbers(v).bincount(minlength=8)
        assert conformance.chi_square(counts, p.view(8, 4).sum(1)) > 1e-5
    for r in range(3):  # Metropolis moves the lesser of the two flows
        pair = torch.outer(P[r], P[r + 1])
        exact = torch.minimum(pair, pair.T).sum().item()
        assert last.swap_rates[r].item() == pytest.approx(exact, abs=4.5 * 0.5 / n**0.5)
    assert (last.origins.sort(0).values == torch.arange(4)[:, None]).all()


def test_tuning_evens_out_the_swap_rates_and_then_stops():
    def run(tune):
        sampler = rl.ParallelTempering(6, tune=tune)
        return list(rl.trajectory(two_modes(), 200, 800, sampler=sampler, seed=0))

    fixed, tuned = run(False), run(True)
    assert np.ptp(fixed[-1].swap_rates.numpy()) > 0.4
    assert np.ptp(tuned[-1].swap_rates.numpy()) < 0.06
    assert_close(fixed[-1].betas, fixed[0].betas)
    assert torch.equal(tuned[401].betas, tuned[-1].betas)
    assert tuned[-1].betas[[0, -1]].tolist() == [1, 0]
    assert (tuned[-1].betas.diff() < 0).all()


def test_a_ladder_of_one_rung_is_gibbs_sampling():
    conformance.check_sampler(toys.random_rbm(3, 2), rl.ParallelTempering([1.0]))


def test_a_generator_gives_fresh_noise_each_call_and_the_same_each_run():
    def two_calls():
        rng = torch.Generator().manual_seed(1)
        return [rl.sample(rl.RBM(30, 5), 4, steps=1, seed=rng) for _ in range(2)]

    first, second = two_calls()
    assert not torch.equal(first, second)
    assert_close(two_calls(), [first, second])


def test_seeds_repeat_and_no_seed_does_not():
    draws = [rl.sample(rl.RBM(30, 5), 4, 2, seed=s) for s in (3, 3, 4, None, None)]
    assert len({str(v.tolist()) for v in draws}) == 4
    assert torch.equal(draws[0], draws[1])


@pytest.mark.parametrize("seed", [0, None])
def test_global_generators_are_left_alone(seed, tmp_path):
    def state():
        numpy_state = np.random.get_state()  # noqa: NPY002
        return torch.get_rng_state().tolist(), str(numpy_state), random.getstate()

    before, model = state(), rl.RBM(9, 4, seed=seed)
    data = rl.datasets.bars_and_stripes() * 0.9
    rl.fit(model, data, method=rl.ParallelTempering(3), epochs=3, seed=seed)
    rl.sample(model, 5, steps=3, seed=seed)
    rl.save(model, tmp_path / "model")
    rl.load(tmp_path / "model")
    assert state() == before


def test_walking_a_trajectory_leaves_autograd_on():
    for chains in rl.trajectory(rl.RBM(3, 2), 1, steps=2):
        assert torch.is_grad_enabled()
        assert not chains.v.requires_grad


@pytest.mark.parametrize(
    "betas",
    [[], [0.5, 0.2], [0.2, 1.0], [1, 2, 4], [1, 0.5, 0.5], [1, -0.1], [1, np.nan]],
)
def test_bad_ladders_are_refused(betas):
    with pytest.raises(ValueError, match="start at 1 and fall"):
        rl.ParallelTempering(betas)


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"n": 0}, ValueError, "n must"),
        ({"steps": -1}, ValueError, "steps"),
        ({"sampler": rl.Gibbs}, TypeError, "rl.Gibbs"),
        ({"init": np.zeros((3, 3))}, ValueError, "one for each"),
        ({"seed": 1.5}, TypeError, "seed"),
    ],
)
def test_bad_options_are_refused(options, error, words):
    with pytest.raises(error, match=words):
        rl.sample(rl.RBM(3, 2), **{"n": 2} | options)
