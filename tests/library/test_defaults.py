"""With no options, ordinary synthetic data get their known answers."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import released
import scipy.sparse
import torch
from torch.testing import assert_close

import rbmlib as rl
from rbmlib import toys
from rbmlib.sklearn import BernoulliRBM
from rbmlib.training.reweigh import reweigh_basins

SHARES = [0.7, 0.27, 0.03]
V, CENTRES, LOG_P = toys.clusters(2000, 48, SHARES, 0.03, seed=3)
FIXTURES = Path(__file__).parents[1] / "fixtures"


def share_error(drawn, rows=V, centres=CENTRES):
    shares = [toys.cluster_shares(v, centres) for v in (drawn, rows)]
    return (shares[0] - shares[1]).abs().max()


@pytest.mark.parametrize("n", [10, 100])
def test_clusters_get_their_shares_with_or_without_the_anchors(n, tmp_path):
    rl.fit(model := rl.RBM(48, n), V, seed=0)
    log_z = rl.ais_log_z(model, V, temperatures=1000, seed=0)
    assert rl.log_likelihood(model, V, log_z).mean() > LOG_P.mean() - 0.3
    rl.save(model, tmp_path / "model")
    assert rl.load(tmp_path / "model").anchors.equal(model.anchors)
    for each in model, rl.RBM.from_parameters(model.W, model.b, model.c):
        drawn = rl.sample(each, 3000, 50, seed=0)
        assert (
            share_error(drawn) < 0.05 and toys.cluster_shares(drawn, CENTRES)[2] > 0.01
        )


@pytest.mark.parametrize("w", [4, 40])
def test_the_anchors_do_not_give_the_rows_away(w):
    """Each hidden unit copies a visible one, and at w = 40 no chain ever moves."""
    rows, bias = toys.clusters(200, 30, [1.0], 0.5)[0], torch.full((30,), -w / 2)
    model = rl.RBM.from_parameters(w * torch.eye(30), bias, bias)
    rl.fit(model, rows, epochs=1, lr=0, seed=0)
    assert (model(rows).round() == rows).all()
    if w == 40:
        assert model.anchors is None
    else:
        assert len(model.anchors) > 150 and torch.cdist(model.anchors, rows).min() > 0


def test_the_history_shows_a_lost_mode():
    good, bad = (
        rl.fit(model := rl.RBM(48, 18), V, method=method, l1=0.001, seed=0)
        for method in (None, rl.PCD(5))
    )
    assert bad["reconstruction_error"][-1] < 0.1
    assert bad["log_likelihood_bound"][-20:].mean() < LOG_P.mean() - 5
    assert good["log_likelihood_bound"][-1] > LOG_P.mean() - 0.3
    bound = rl.diagnostics.likelihood_bound(model, V[:200])
    assert (bound >= rl.log_likelihood(model, V[:200]) - 1e-3).all()


def test_categorical_and_real_columns_together():
    rng = np.random.default_rng(0)
    k, patterns = rng.choice(3, 1000, p=SHARES), rng.integers(3, size=(3, 12))
    centres = np.hstack([np.eye(3)[patterns].reshape(3, -1), [[0], [30], [60]]])
    rows = centres[k] + np.eye(37)[-1] * rng.normal(size=(1000, 1))
    model = rl.RBM(37, 10, visible=[("categorical", 3)] * 12 + [("gaussian", 1)])
    rl.fit(model, rows, seed=0)
    assert share_error(rl.sample(model, 3000, seed=0), rows, centres) < 0.05
    assert 0.8 < model.sigma[-1] < 1.25


def test_distant_gaussian_clusters_keep_their_widths():
    rng, centres = np.random.default_rng(0), np.array([[0, 0, 0], [30, -20, 5]])
    rows = centres[1 * (rng.random(1000) < 0.1)] + rng.normal(size=(1000, 3))
    rl.fit(model := rl.RBM(3, 6, visible="gaussian"), rows, seed=0)
    truth = -1.5 * np.log(2 * np.pi * np.e) + 0.9 * np.log(0.9) + 0.1 * np.log(0.1)
    assert rl.log_likelihood(model, rows).mean() > truth - 0.3
    assert (model.sigma - 1).abs().max() < 0.1


@pytest.mark.parametrize(
    "make",
    [lambda: rl.ConditionalRBM(48, 30, 1), lambda: rl.ThreeWayRBM(48, 30, 1, 12)],
)
def test_a_context_sets_the_shares(make):
    k = torch.cdist(V, CENTRES).argmin(1)
    x = (
        torch.rand(2000, generator=torch.Generator().manual_seed(0))
        < 0.35 + 0.55 * (k == 1)
    ).float()
    rl.fit(model := make(), V, context=x[:, None], seed=0)
    drawn = rl.sample(model.given([[0], [1]]), 3000, 50, seed=0)
    for value in 0, 1:
        assert share_error(drawn[:, value], V[x == value]) < 0.05
    assert torch.cdist(model.predict([[0], [1]]), CENTRES).argmin(1).tolist() == [0, 1]


def test_a_recurrent_model_generates_frames_in_their_shares():
    rl.fit(model := rl.RNNRBM(48, 24, 4), V.view(-1, 8, 48), seed=0)
    assert share_error(model.generate(1500, steps=20, seed=0)) < 0.05


def test_a_generative_classifier():
    y = torch.cdist(V, CENTRES).argmin(1) % 2
    rl.fit(model := rl.ClassificationRBM(48, 12, 2, generative=1), V, labels=y, seed=0)
    assert share_error(rl.sample(model, 3000, seed=0)[:, :48]) < 0.05


def test_the_estimator_does_not_collapse_unless_told_to():
    models = [
        BernoulliRBM(12, random_state=0, method=method).fit(V.numpy()).to_model()
        for method in (None, rl.PCD(1))
    ]
    errors = [share_error(rl.sample(model, 3000, seed=0)) for model in models]
    assert errors[0] < 0.05 < errors[1] and models[0].W.equal(models[1].W)


@pytest.fixture(scope="module")
def broad():
    """Two basins of 2^24 modes each, which Gibbs chains roam and anchors cannot cover:
    a switch that draws 60 pixels, beside 24 hidden units that each draw 8. Return the
    model, whose odds are 1 to 20, rows with even odds, and the exact log Z."""
    switch = rl.RBM.from_parameters([[5.0] * 60], [-2.5] * 60, [-153.0])
    part = rl.RBM.from_parameters([[2.4] * 8], [-1.2] * 8, [-9.6])
    parts = [switch] + [part] * 24
    W, b, c = zip(*(x.parameters() for x in parts), strict=True)
    model = rl.RBM.from_parameters(torch.block_diag(*W), torch.cat(b), torch.cat(c))
    rows = torch.cat([rl.sample(x, 1000, seed=s) for s, x in enumerate(parts)], 1)
    rows[:, :60] = torch.arange(1000)[:, None] % 2
    return model, rows, sum(map(rl.exact_log_z, parts))


def test_broad_basins_are_weighed_one_by_one(broad):
    model, rows, exact = broad
    z = rl.ais_log_z(model, rows, temperatures=2000, seed=0)
    assert abs(z.value - exact) < 3 * z.stderr < 0.5


def test_broad_basins_are_given_their_shares(broad):
    model, rows, _ = broad
    twin = rl.RBM.from_parameters(model.W, model.b, model.c)
    reweigh_basins(twin.machine(), rows, torch.Generator().manual_seed(0))
    shift = (twin.c - model.c).detach()
    assert abs(shift[0] - 3) < 0.3 and shift[1:].abs().max() < 0.05


def test_the_error_bar_holds_on_a_model_trained_by_cd():
    digits = rl.datasets.mnist_sample()[0][:1500] > 127
    rl.fit(model := rl.RBM(784, 14), digits, method=rl.CD(1), l1=0, lr=0.05, seed=1)
    for seed in range(3):
        z = rl.ais_log_z(model, digits, temperatures=2000, seed=seed)
        assert abs(z.value - rl.exact_log_z(model)) < 3 * z.stderr < 0.3


def independent(train, test):
    p = (train.sum(0) + 1) / (len(train) + 2)
    return np.log(np.where(test, p, 1 - p)).sum(1).mean()


@pytest.mark.parametrize(("rows", "m"), [(40, 60), (300, 120)])
def test_few_rows_of_noise_are_not_memorised(rows, m):
    rng = np.random.default_rng(0)
    train, test = np.split(
        rng.random((rows + 500, m)) < rng.uniform(0.1, 0.9, m), [rows]
    )
    rl.fit(model := rl.RBM(m, 16), train, seed=0)
    assert rl.log_likelihood(model, test).mean() > independent(train, test) - 2


def test_few_rows_with_faint_structure_beat_independent_bits():
    train, test = np.split(toys.clusters(700, 150, [0.5, 0.5], 0.3)[0].numpy(), [200])
    rl.fit(model := rl.RBM(150, 16), train, seed=0)
    assert rl.log_likelihood(model, test).mean() > independent(train, test) + 2


@pytest.mark.parametrize(("bits", "n", "copies"), [(3, 4, 1), (3, 16, 50), (4, 8, 1)])
def test_parity_is_learnt(bits, n, copies):
    states = toys.all_states(bits)
    even = states[states.sum(1) % 2 == 0]
    rl.fit(model := rl.RBM(bits, n), even.repeat(copies, 1), seed=0)
    assert rl.log_likelihood(model, even).exp().sum() > 0.9


def test_xor_of_a_context_is_learnt():
    x, y = toys.all_states(2), [[0], [1], [1], [0]]
    rl.fit(model := rl.ConditionalRBM(1, 6, 2), y, context=x, seed=0)
    assert rl.log_likelihood(model.given(x), y).exp().min() > 0.9


def ratings(rows=800, m=200, seen=0.06):
    """Scores with one taste behind them, and which of them are known."""
    rng = np.random.default_rng(0)
    scores = rng.normal(size=m) + rng.normal(0, 1.5, (rows, 1)) * rng.normal(size=m)
    return scores + rng.logistic(size=(rows, m)), rng.random((rows, m)) < seen


def stored(full, known):
    return rl.Incomplete(
        scipy.sparse.coo_array((full[known], known.nonzero()), full.shape)
    )


@pytest.mark.parametrize("visible", ["binary", "gaussian"])
def test_ratings_beat_column_means(visible, tmp_path):
    full, known = ratings()
    full = (full > 0).astype(float) if visible == "binary" else full
    rl.fit(model := rl.RBM(200, 10, visible=visible), stored(full, known), seed=0)
    rl.save(model, tmp_path / "model")
    guess = rl.impute(rl.load(tmp_path / "model"), stored(full, known)).numpy()
    means = np.nanmean(np.where(known, full, np.nan), 0)
    errors = [((x - full)[~known] ** 2).mean() for x in (guess, means)]
    assert errors[0] < 0.95 * errors[1] and np.allclose(guess[known], full[known])


def test_a_sparse_matrix_with_stored_zeros_equals_an_array_with_nans():
    full, known = ratings(200, 50)
    full, models = full > 0, [rl.RBM(50, 4), rl.RBM(50, 4)]
    rl.fit(models[0], stored(full, known), epochs=5, seed=0)
    rl.fit(models[1], np.where(known, full, np.nan), missing=True, epochs=5, seed=0)
    assert_close(models[0].W, models[1].W)
    assert rl.log_likelihood(models[0], stored(full, known)[:3]).isfinite().all()


def test_the_gradient_on_known_entries_is_that_of_each_rows_own_machine():
    from rbmlib.training.ratings import KnownEntries

    model = toys.random_rbm(5, 3)
    v = torch.tensor([[1, np.nan, 0, np.nan, 1], [0, 1, np.nan, 1, np.nan]]).double()
    data = KnownEntries(model, model.batches(v, None, "data", True).rows)
    machine, state = data.batch(torch.arange(2), None)
    whole = v.where(~v.isnan(), data.rows.mean)
    F = model.free_energy(whole) + (whole * v.isnan()) @ model.b
    assert_close(machine.free_energy(state)[0], F.sum())


def test_unknown_entries_are_never_visited(monkeypatch):
    rng, made = np.random.default_rng(0), []
    places = np.unique(rng.integers(0, [20_000, 20_000], (50_000, 2)), axis=0).T
    matrix = scipy.sparse.coo_array((rng.integers(2, size=places.shape[1]), places))
    dense = rl.Incomplete.toarray
    monkeypatch.setattr(
        rl.Incomplete, "toarray", lambda x, *a: made.append(len(x)) or dense(x, *a)
    )
    rl.fit(rl.RBM(matrix.shape[1], 4), rl.Incomplete(matrix), epochs=1, seed=0)
    assert sum(made) < 300  # of 20,000 rows: those that the monitor scores


def test_an_incomplete_matrix_is_checked():
    with pytest.raises(TypeError, match="NaN"):
        rl.Incomplete(np.eye(2))
    with pytest.raises(ValueError, match="repeat a row and column"):
        rl.Incomplete(scipy.sparse.coo_array(([1, 1], ([0, 0], [1, 1]))))
    with pytest.raises(ValueError, match="NaN"):
        rl.ais_log_z(rl.RBM(2, 2), rl.Incomplete(scipy.sparse.eye_array(2)))
    with pytest.raises(ValueError, match=r"values in \[0, 1\]"):
        rl.fit(rl.RBM(2, 2), rl.Incomplete(scipy.sparse.csr_array([[5, 0], [0, 3]])))


@pytest.mark.parametrize("missing", [False, True])
def test_one_stray_entry_does_not_decide_when_to_stop(missing):
    rng = np.random.default_rng(0)
    x = rng.integers(0, 2, (600, 3)) @ rng.normal(size=(3, 8)) + rng.normal(
        0, 0.1, (600, 8)
    )
    x[rng.random(x.shape) < 0.1 * missing] = np.nan
    train, held_out = np.split(np.hstack([x, np.zeros((600, 1))]), [500])
    held_out[0, -1] = 0.5
    model, options = rl.RBM(9, 6, visible="gaussian"), {"epochs": 60, "patience": 5}
    history = rl.fit(
        model, train, validation=held_out, missing=missing, seed=0, **options
    )
    assert history["validation_log_likelihood"][-1] < -100
    assert history["validation_log_likelihood"].argmax() < 10  # by the plain mean
    assert history["validation_log_likelihood_fenced"].argmax() > 30
    assert history["epoch"][-1] > 30


@pytest.mark.parametrize("name", released.RUNS)
def test_a_version_1_checkpoint_ends_as_it_would_have(name, tmp_path):
    path = shutil.copy(FIXTURES / f"v1/{name}-halfway.safetensors", tmp_path)
    released.train(name, checkpoint=path, callbacks=[lambda run: run.stop()])
    model = released.train(name, checkpoint=path)  # which is now in the new format
    want = rl.load(FIXTURES / f"v1/{name}-finished.safetensors")
    assert_close(model.state_dict(), want.state_dict(), atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("name", ["real", "table", "scarce", "context", "clusters"])
def test_a_run_with_the_defaults_resumes_exactly(name, tmp_path):
    def train(**more):
        model, data, options = released.RUNS.get(
            name, lambda: (rl.RBM(48, 5), V[:20], {})
        )()
        rl.fit(model, data, epochs=40, batch_size=2, seed=0, **options, **more)
        return model

    train(
        checkpoint=tmp_path / "run",
        callbacks=[lambda run: run.epoch == 3 and run.stop()],
    )
    assert train(checkpoint=tmp_path / "run").W.equal(train().W)
