"""The compiled kernels against the plain code, enumeration and SciPy."""

import contextlib
import subprocess
import sys

import numpy as np
import pytest
import scipy.special
import torch
from hypothesis import example, given, settings
from hypothesis import strategies as st
from torch.testing import assert_close

import rbmlib as rl
from rbmlib import conformance, fast, toys
from rbmlib.arguments import generator
from rbmlib.couplings import Dense, Remembering
from rbmlib.fast import loops, threads

both_paths = pytest.mark.parametrize("path", [contextlib.nullcontext, fast.off])


@pytest.fixture
def launched(monkeypatch):
    names = []

    def launch(name, *arguments):
        names.append(name)
        threads.launch(name, *arguments)

    monkeypatch.setattr(fast, "launch", launch)
    return names


def test_the_fast_path_is_the_default_and_can_be_switched_off(launched):
    def work():
        model, data = rl.RBM(784, 12), rl.datasets.mnist_sample()[0][:100] / 255
        rl.fit(model, data, epochs=1)
        rl.exact_log_z(model)

    with fast.off():
        work()
    assert launched == []
    work()
    assert set(launched) - {"class_sums"} == {
        "coins",
        "transpose",
        "sweeps",
        "product",
        "outer",
        "log_products",
    }


def test_a_models_own_methods_stay_traceable(launched):
    with torch.no_grad():
        assert rl.RBM(784, 100)(torch.eye(784)).shape == (784, 100)
    assert launched == []


@both_paths
@pytest.mark.parametrize(("m", "n"), [(3, 5), (6, 2), (1, 1)])
def test_conformance(path, m, n):
    with path():
        conformance.check_model(toys.random_rbm(m, n).float())


@both_paths
def test_conformance_at_extreme_fields(path):
    model = toys.random_rbm(5, 4).float()
    model.b[:2], model.c[:2] = torch.tensor([50, -50]), torch.tensor([-50, 50])
    model.W[1, 2], model.b[2] = 50, -50  # large terms that cancel
    with path():
        conformance.check_model(model)
        assert (
            rl.sample(model, 200_000, 2, seed=0)[:, :2] == torch.tensor([1, 0])
        ).all()


@both_paths
def test_long_chains_do_not_drift(path):
    with path():
        model = toys.random_rbm(4, 3, scale=2).float()
        conformance.check_sampler(model, rl.Gibbs(), n=2000, steps=5000)


def test_rounding_errors_are_cleared():
    """Beside a weight of 2³⁰, float32 loses the 7 in h's field. Once the first unit
    has switched off, only a fresh sum can bring that back."""
    W, b = torch.tensor([[2.0**30] + [1] * 7]), torch.tensor([-(2.0**31)] + [50] * 7)
    machine = (
        rl.RBM.from_parameters(W, b, torch.zeros(1)).requires_grad_(False).machine()
    )
    _, h = rl.gibbs.sweeps(
        machine, torch.ones(5000, 8), loops.REFRESH + 1, generator(0)
    )
    assert h.mean() > 0.99  # σ(7), and not σ(0)


@pytest.mark.parametrize(("m", "n"), [(131, 83), (1100, 530)])
@pytest.mark.parametrize("k", [1, 2, 70])
def test_the_kernel_takes_the_same_steps_as_the_printed_loop(m, n, k):
    """Fields are odd multiples of 64, so no unit is left to chance, at any β here."""
    rng = generator(k)
    W = 128 * torch.randint(-3, 4, (n, m), generator=rng).float()
    model = rl.RBM.from_parameters(W, torch.full((m,), 64.0), torch.full((n,), -64.0))
    machine = model.requires_grad_(False).machine()
    v = torch.randint(2, (2, 67, m), generator=rng).float()
    betas = torch.tensor([[1.0], [-1.0]])
    got = rl.gibbs.sweeps(machine, v, k, rng, betas)
    with fast.off():
        assert_close(got, rl.gibbs.plain_sweeps(machine.tempered(betas), v, k, rng))


@both_paths
def test_random_bits_are_fair_and_unrelated_across_units_chains_and_steps(path):
    model = rl.RBM.from_parameters(
        torch.zeros(300, 300), torch.zeros(300), torch.zeros(300)
    )
    machine, v = model.requires_grad_(False).machine(), torch.zeros(3000, 300)
    with path():  # one seed, so that these are the first three steps of the same chains
        steps = [rl.gibbs.sweeps(machine, v, k, generator(0)) for k in (1, 2, 3)]
    x = 2 * torch.cat([layer for step in steps for layer in step], 1) - 1
    assert len(x.view(-1, 300).unique(dim=0)) == 6 * 3000  # no stream is used twice
    assert x.mean().abs() < 4.5 / x.numel() ** 0.5
    for rows in x, x.T:
        z = (rows.T @ rows / len(rows) ** 0.5).triu(1)
        pairs = len(z) * (len(z) - 1) / 2
        assert z.abs().max() < 6.5
        assert abs(z.square().sum() / pairs - 1) < 4.5 * (2 / pairs) ** 0.5


@both_paths
@pytest.mark.parametrize("field", [-9.0, -2.5, 0.3, 9.0])
def test_units_fire_at_the_sigmoid_rate(path, field):
    model = rl.RBM.from_parameters(
        torch.zeros(1, 1000), torch.full((1000,), field), torch.zeros(1)
    )
    p = scipy.special.expit(field)
    with path():
        on = rl.sample(model, 5000, 1, seed=0).double().mean().item()
    assert on == pytest.approx(p, abs=4.5 * (p * (1 - p) / 5e6) ** 0.5)


def test_the_kernels_exponential_is_accurate():
    x = np.linspace(-30, 30, 5001, dtype=np.float32)
    assert np.allclose(
        [loops._exp(a) for a in x], np.exp(x.astype(float)), rtol=3e-6, atol=0
    )


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(st.integers(1, 150), st.integers(1, 300), st.integers(1, 300), st.floats(0, 1))
@example(1100, 1100, 530, 0.3)
def test_sparse_products_equal_dense_ones_for_any_shape(rows, m, n, density):
    rng = generator(0)
    W, h = torch.randn(n, m, generator=rng), torch.randn(rows, n, generator=rng)
    v = torch.rand(m, rows, generator=rng).T  # not contiguous
    v, share, out = v * (v < density), h[:, 0].clone(), torch.full((n, m), torch.nan)
    close = {"rtol": 1e-4, "atol": 1e-3}
    assert_close(fast.product(v, fast.transposed(W), n), v @ W.T, **close)
    fast.outer(h, v, share, out)
    assert_close(out, (share * h.T) @ v, **close)


def test_a_coupling_follows_its_weights_when_they_change():
    coupling, v = Dense(torch.ones(64, 200)), torch.eye(200)
    assert (coupling.up(v) == 1).all()
    coupling.W += 1
    assert (coupling.up(v) == 2).all()


@pytest.mark.parametrize("scale", [0.1, 3, 15, 50, 1000])
@pytest.mark.parametrize(("m", "n"), [(200, 11), (10, 37)])
def test_log_z_by_products_equals_the_plain_sum(m, n, scale, launched):
    model = toys.random_rbm(m, n, scale)
    with fast.off():
        plain = rl.exact_log_z(model)
    assert rl.exact_log_z(model) == pytest.approx(plain, rel=1e-12)
    assert launched or scale > 15


def test_draws_do_not_depend_on_the_number_of_threads(monkeypatch):
    model, start = rl.pretrained("mnist-500"), np.zeros(784)
    many = rl.sample(model, 70, 100, init=start, seed=0)
    monkeypatch.setattr(threads, "GRAIN", 10**15)
    assert torch.equal(rl.sample(model, 70, 100, init=start, seed=0), many)


def test_a_quota_holds_inside_a_call_and_is_lifted_after(monkeypatch):
    before, inside = torch.get_num_threads(), []
    monkeypatch.setattr(threads, "quota", lambda: 1)
    watch = [lambda run: inside.append(torch.get_num_threads())]
    rl.fit(rl.RBM(3, 2), [[0, 1, 1]], epochs=1, callbacks=watch)
    assert inside == [1]
    assert torch.get_num_threads() == before


@pytest.mark.skipif(sys.platform != "linux", reason="forks, and reads Linux's figures")
def test_thread_settings_forks_and_memory():
    code = """if True:
        import os, resource, numpy as np, torch, rbmlib as rl
        torch.set_num_threads(1)
        model, plain = rl.RBM(784, 200), {"sampler": rl.Gibbs()}
        rl.sample(model, 100, 5, **plain)
        assert torch.get_num_threads() == 1
        torch.set_num_threads(2)
        rl.sample(model, 100, 5, **plain)
        if os.fork() == 0:
            torch.set_num_threads(1)
            os._exit(int(rl.sample(model, 100, 5, **plain).shape != (100, 784)))
        assert os.wait()[1] == 0

        torch.set_num_threads(1)
        data = np.zeros((100_000, 784), np.uint8)  # 314 MB as float32
        data[:, ::9] = 1
        for rows in 10_000, 100_000:
            rl.fit(rl.RBM(784, 32), data[:rows], epochs=1)
            print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
    """
    output = subprocess.check_output([sys.executable, "-c", code], timeout=120)
    small, large = map(int, output.split())
    assert large - small < 30_000  # kB


def test_a_remembering_coupling_gives_the_plain_answers():
    W, rng = torch.randn(300, 333, generator=generator(0)), generator(1)
    coupling, h = Remembering(Dense(W)), torch.zeros(2, 20, 300)
    for _ in range(150):
        h = (h - (torch.rand(h.shape, generator=rng) < 0.1).float()).abs()
        assert_close(coupling.down(h), h @ W, atol=2e-4, rtol=0)
