"""Every move between modes leaves the model's distribution as it is."""

import numpy as np
import pytest
import torch
from families import MIXED, scramble
from scipy.special import expit, gammaln, softmax

import rbmlib as rl
from rbmlib import conformance, equilibrium, toys
from rbmlib.arguments import generator
from rbmlib.missing import filled
from rbmlib.samplers import jumps, modes


def valleys(visible="binary", **options):
    """Modes of unequal mass, with walls that no Gibbs chain crosses."""
    m = {"binary": 6, "gaussian": 1}.get(str(visible), 6)
    model = scramble(rl.RBM(m, 3, visible=visible, **options), 0.3)
    with torch.no_grad():
        model.W += (2.5 if m == 1 else 5) * torch.tensor([1, -1, 1, 1, -1, 0.0])[:m]
        on = torch.tensor([[1.0, 1, 1], [0, 0, 0]]).double()
        model.b -= model.W.sum(0) / 2
        F = model.machine().flipped().free_energy(on)
        model.c += (F[0] - F[1] + 1) / 3
    return model


SEPARATED = {
    "binary": valleys,
    "gaussian": lambda: valleys("gaussian"),
    "categorical": lambda: valleys([("categorical", 3)] * 2),
    "mixed": lambda: valleys(MIXED),
}


@pytest.fixture
def no_exact_draws(monkeypatch):
    monkeypatch.setattr(equilibrium, "terms", lambda machine: np.inf)


@pytest.mark.parametrize("name", SEPARATED)
@pytest.mark.parametrize("tries", [1, 5])
def test_jumps_pass_the_chi_square_test_where_gibbs_fails(name, tries):
    model = SEPARATED[name]()
    conformance.check_sampler(model, rl.Jumps(rl.Gibbs(), tries), steps=40)
    with pytest.raises(AssertionError, match="does not follow"):
        conformance.check_sampler(model, rl.Gibbs(), steps=5)


@pytest.mark.parametrize("name", SEPARATED)
@pytest.mark.parametrize("exactly", [True, False])
def test_the_default_draws_pass_it(name, exactly, request):
    if not exactly:
        request.getfixturevalue("no_exact_draws")
    conformance.check_sampler(SEPARATED[name](), None)


def test_a_jump_that_forgets_q_fails_it(monkeypatch):
    def careless(machine, q, h):
        return -machine.flipped().free_energy(h)

    monkeypatch.setattr(jumps, "log_weight", careless)
    with pytest.raises(AssertionError, match="does not follow"):
        conformance.check_sampler(valleys(), rl.Jumps(rl.Gibbs()))


@pytest.mark.parametrize("name", ["binary", "mixed"])
@torch.no_grad()
def test_the_moves_of_training_pass_it_with_a_lopsided_batch(name):
    model, rng, sampler = SEPARATED[name](), generator(0), rl.Jumps(rl.PCD(1))
    machine = model.machine()
    batch = machine.sample_visible(torch.eye(20, 1).expand(20, 3).double(), rng)
    chains = sampler.start(batch[1].expand(10_000, -1))
    for _ in range(300):
        chains = sampler.advance(machine, chains, batch, rng)
    conformance._check_draws(model, chains.v, sampler)


def test_machines_side_by_side_each_keep_their_own_distribution(no_exact_draws):
    model, one = rl.ConditionalRBM(6, 3, 1).double(), valleys()
    model.load_state_dict(one.state_dict() | {"B": torch.ones(3, 1)}, strict=False)
    conformance.check_together(
        model.given([[-1.0], [0.3]]), [rl.Jumps(rl.Gibbs()), None]
    )


@torch.no_grad()
def test_the_jump_that_fills_gaps_keeps_their_distribution():
    model, rng = valleys(), generator(0)
    V, p = rl.exact_distribution(model)
    row, p = torch.tensor([np.nan] * 5 + [1]).double(), p * V[:, 5] / (p @ V[:, 5])
    start = V[p.multinomial(20_000, True, generator=rng)]
    anchors = torch.cat([start[:30], V[[0] * 100]])
    v = filled(model.machine(), row.expand_as(start), start, rl.Gibbs(), rng, anchors)
    assert (v[:, 0] != start[:, 0]).double().mean() > 0.1
    counts = toys.state_numbers(v).bincount(minlength=64)
    assert conformance.chi_square(counts, p) > 1e-4


def test_a_proposal_draws_from_the_density_that_it_states():
    rng, H = generator(0), toys.all_states(4)
    fields, log_pi = (
        torch.randn(3, 4, generator=rng),
        torch.tensor([0.7, 0.2, 0.1]).log(),
    )
    q = modes.Proposal(rl.units.Binary(4), fields, log_pi)
    p = q.log_density(H.float()).exp()
    counts = toys.state_numbers(q.sample(20_000, rng)).bincount(minlength=16)
    assert p.sum() == pytest.approx(1) and conformance.chi_square(counts, p) > 1e-4


def magnet(m=50, n=30, odds=5):
    """Too large to enumerate, but its sums depend only on how many hidden units are on.
    Return the model, and for each such number its log-weight and visible fields."""
    w, on = 6 / n * (-1.0) ** np.arange(m), np.arange(n + 1)
    W, b, c = np.tile(w, (n, 1)), -w * n / 2, np.full(n, np.log(odds) / n - w.sum() / 2)
    log_p = gammaln(n + 1) - gammaln(on + 1) - gammaln(n - on + 1) + on * c[0]
    return rl.RBM.from_parameters(W, b, c), log_p, on[:, None] * w + b


@pytest.mark.parametrize("init", [None, np.arange(50) % 2])
def test_a_hand_built_model_is_sampled_in_its_true_shares(init):
    model, log_p, fields = magnet()
    want = softmax(log_p + np.logaddexp(0, fields).sum(1)) @ expit(fields[:, 0])
    got = rl.sample(model, 1000, init=init, seed=0)[:, 0].mean()
    assert want > 0.75 and abs(got - want) < 4.5 * (want * (1 - want) / 1000) ** 0.5


def test_gaps_follow_weak_evidence_into_the_rarer_mode():
    model, log_p, fields = magnet()
    rows = np.tile([0] + [np.nan] * 49, (600, 1))
    want = softmax(log_p + np.logaddexp(0, fields[:, 1:]).sum(1)) @ expit(fields[:, 2])
    stderr = (want * (1 - want) / 600) ** 0.5
    for got in (
        rl.impute(model, rows, draw=True, seed=0),
        rl.impute(model, rows[:10], seed=0),
        rl.sample(model, 600, init=rows[0], known=~np.isnan(rows[0]), seed=0),
    ):
        assert want < 0.3 and abs(got[:, 2].mean() - want) < 4.5 * stderr


def test_log_z_counts_both_modes():
    model, log_p, fields = magnet()
    exact = np.logaddexp.reduce(log_p + np.logaddexp(0, fields).sum(1))
    z = rl.ais_log_z(model, [np.arange(50) % 2] * 99, temperatures=500, seed=0)
    assert abs(z.value - exact) < 3 * z.stderr < 0.1


def test_chains_jump_seldom_while_jumps_fail(monkeypatch):
    calls = []

    def declined(machine, q, h, tries, rng):
        calls.append(1)
        return h, h[:, 0] < 0

    monkeypatch.setattr(jumps, "jump", declined)
    rl.fit(rl.RBM(9, 4), rl.datasets.bars_and_stripes(), epochs=1000, seed=0)
    assert 20 < len(calls) < 40


def test_a_named_method_makes_no_jump(monkeypatch):
    monkeypatch.setattr(jumps, "jump", None)
    for method in rl.CD(), rl.PCD():
        rl.fit(
            rl.RBM(9, 4),
            rl.datasets.bars_and_stripes(),
            method=method,
            epochs=3,
        )
    walled, start = valleys(), [1, 0, 1, 1, 0, 0]
    v = rl.sample(walled, 100, 100, sampler=rl.Gibbs(), init=start, seed=0)
    assert v[:, 0].mean() > 0.95 > rl.exact_distribution(walled)[1][32:].sum() + 0.1


def test_frozen_chains_get_numbers():
    frozen = rl.RBM.from_parameters([[80.0, 80.0]], [-40, -40], [-80])
    for init in [0, 0], [[0, 0], [1, 1]] * 2:
        found = rl.mixing(frozen, 4, 200, init=init, seed=0)
        assert 3 < found.r_hat < np.inf and 0 < found.ess <= 4
        assert 100 <= found.autocorrelation_time < np.inf


def test_bad_arguments_are_named():
    with pytest.raises(TypeError, match="between must be"):
        rl.Jumps(5)
    with pytest.raises(ValueError, match="flat layers"):
        rl.sample(rl.ConvRBM(1, 2, 2, image_size=4), 1, sampler=rl.Jumps())
    with pytest.raises(ValueError, match="tries"):
        rl.Jumps(tries=0)
