"""Models of sequences: what each frame may see, what is learnt, and what is drawn."""

import numpy as np
import pytest
import scipy.signal
import torch
from families import FAMILIES, scramble
from torch.testing import assert_close

import rbmlib as rl
from rbmlib import conformance, toys
from rbmlib.arguments import generator

BINARY = ["autoregressive", "fixed", "low-rank", "full"]
every_model = pytest.mark.parametrize("name", BINARY)


def pieces(*lengths, seed=0):
    rng = generator(seed)
    return [(torch.rand(T, 3, generator=rng) < 0.5).double() for T in lengths]


@every_model
def test_a_frames_machine_depends_on_earlier_frames_only(name):
    model, (frames,) = scramble(FAMILIES[name]()), pieces(8)
    changed = frames.clone()
    changed[4] = 1 - changed[4]
    before, after, t = model.given(frames), model.given(changed), 5 - model.lead
    for part in "bc" if name in ("autoregressive", "fixed") else "Wbc":
        x, y = getattr(before, part), getattr(after, part)
        assert x[:t].equal(y[:t]) and not torch.allclose(x[t], y[t])


@every_model
def test_sequences_do_not_see_each_other(name):
    model, data = scramble(FAMILIES[name]()), pieces(7, 1, 0, 30, 4, 5)
    alone = [rl.log_likelihood(model, x) for x in data if len(x) > model.lead]
    assert_close(rl.log_likelihood(model, data), torch.cat(alone))
    same = torch.stack(pieces(5, 5))
    assert_close(
        rl.log_likelihood(model, same), rl.log_likelihood(model, same.tolist())
    )


@pytest.mark.parametrize("name", [*BINARY, "autoregressive-gaussian"])
def test_training_meets_the_machines_that_scoring_does(name):
    """No padding counts, no window spans two sequences, and a cut loses no state."""
    model = scramble(FAMILIES[name]())
    data = [x[:, : model.n_visible] for x in pieces(7, 1, 0, 2, 9, 4)]
    model.dropout = model.jitter = 0
    examples = model.batches(data, None, "data")
    ((_, index),) = examples.epoch(1, generator(0))
    machine, v = examples.batch(index, generator(0))
    given, frames = model.scored(data)
    assert v.equal(frames)
    assert_close(machine.free_energy(v), given.free_energy(frames))


@every_model
def test_reading_frame_by_frame_is_reading_all_at_once(name):
    model, frames, state = scramble(FAMILIES[name]()), torch.stack(pieces(5, 5)), None
    whole = model.follow(frames, None)[0]
    for t in range(5):
        u, state = model.follow(frames[:, t : t + 1], state)
        assert_close(u, whole[:, t : t + 2])


def sequence_log_p(model, frames):
    """By enumeration of every frame's visible and hidden states."""
    given, V, H = model.given(frames), toys.all_states(3), toys.all_states(4)
    log_z = (-given.energy(V[:, None, None], H[:, None])).logsumexp((0, 1))
    return ((-given.energy(frames, H[:, None])).logsumexp(0) - log_z).sum()


@pytest.mark.parametrize("weights", ["fixed", "low-rank", "full"])
@pytest.mark.parametrize("cell", ["rnn", "gru", "lstm"])
def test_the_cd_gradient_through_time_is_that_of_the_likelihood(weights, cell):
    model = scramble(rl.RNNRBM(3, 4, 5, weights=weights, cell=cell, rank=2, dropout=0))
    data = pieces(5, 2, 3)
    total = sum(sequence_log_p(model, x) for x in data) / 10
    exact = torch.cat(
        [g.flatten() for g in torch.autograd.grad(total, [*model.parameters()])]
    )
    seen = []

    class Recorder(torch.optim.SGD):
        def step(self):
            seen.append(-torch.cat([p.grad.flatten() for p in model.parameters()]))

    options = {"optimizer": Recorder, "schedule": None, "monitors": {}, "seed": 0}
    rl.fit(model, data * 50, method=rl.CD(15), batch_size=150, epochs=60, **options)
    seen = torch.stack(seen)
    stderr = seen.std(0) / len(seen) ** 0.5
    assert ((seen.mean(0) - exact).abs() <= 5 * stderr + 1e-12).all()
    assert stderr.max() < 0.03 * exact.abs().max()


def test_truncation_stops_the_gradient_at_each_cut():
    model, (frames,) = scramble(rl.RNNRBM(3, 4, 5, truncate=4, dropout=0)), pieces(10)
    examples = model.batches(frames, None, "data")
    examples.refresh()
    examples.frames.requires_grad_()
    machine, v = examples.batch(torch.tensor([1]), generator(0))
    machine.free_energy(v.detach()).sum().backward()
    assert examples.frames.grad.any(1).nonzero().flatten().tolist() == [4, 5, 6]


@pytest.mark.parametrize("name", ["autoregressive", "low-rank", "full"])
def test_generated_frames_follow_the_machines_that_score_them(name):
    model, (prime,) = scramble(FAMILIES[name]()).float(), pieces(3)
    new = model.generate(1500, prime, seed=0)
    V, p = rl.exact_distribution(model.given(torch.cat([prime, new])))
    p, drawn = p[:, -1500:].double(), toys.state_numbers(new)
    # Each frame's place in its own distribution is uniform, if it was drawn from it.
    below, own = (x[drawn, range(1500)] for x in (p.cumsum(0), p))
    place = below - own * torch.rand(1500, generator=generator(1))
    assert conformance.chi_square(place.histc(10, 0, 1), torch.ones(10) / 10) > 1e-4
    shifted = p.roll(1, 1)[drawn, range(1500)]
    assert own.log().mean() > shifted.log().mean()  # so the past matters


@pytest.mark.parametrize(
    "make", [lambda: rl.RNNRBM(4, 8, 32), lambda: rl.AutoregressiveRBM(4, 8, 2)]
)
def test_it_learns_a_tune_and_carries_it_on(make):
    tune = np.eye(4)[[0, 1, 0, 2, 3, 3] * 8]  # the next note needs the last two
    model = make()
    rl.fit(model, [tune[s : 30 + 2 * s] for s in range(6)], epochs=600, seed=0)
    runs = np.stack([model.generate(3, tune[:8], seed=s) for s in range(40)])
    assert (runs == tune[8:11]).all((1, 2)).mean() > 0.6  # by chance, 1 in 64 at most


def test_a_synthetic_walker_keeps_walking_and_its_gaps_are_filled():
    model = rl.AutoregressiveRBM(54, 50, order=6, visible="gaussian", jitter=0.3)
    rl.fit(
        model, [rl.datasets.walker(T, seed=T) for T in (300, 500)], epochs=150, seed=0
    )
    truth = rl.datasets.walker(100, seed=1)
    ankle = model.generate(600, truth[:6], mean=True, seed=0)[-200:, 9].numpy()
    assert ankle.std() == pytest.approx(truth[:, 9].std(), rel=0.25)
    assert 200 / abs(np.fft.rfft(ankle - ankle.mean())).argmax() == pytest.approx(
        32, abs=4
    )

    known = np.ones(truth.shape, bool)
    known[20:, 6:15] = False
    filled = model.fill(np.where(known, truth, np.nan), mean=True, seed=0)
    assert filled.equal(
        model.fill(np.where(known, truth, 1e9), known, mean=True, seed=0)
    )
    assert_close(filled[known], torch.tensor(truth[known]).float())
    assert abs(filled.numpy() - truth)[:, 9].mean() < 0.35 * truth[:, 9].std()


def test_the_defaults_recover_a_linear_process():
    x = scipy.signal.lfilter(
        [1], [1, -1.6, 0.9], np.random.default_rng(0).normal(size=4000)
    )
    frames = 50 + 3 * x[:, None]
    model = rl.AutoregressiveRBM(1, 8, order=2, visible="gaussian")
    rl.fit(model, frames[:3000], epochs=30, seed=0)
    best = -np.log(3) - (1 + np.log(2 * np.pi)) / 2
    assert (
        rl.log_likelihood(model, frames[3000:]).mean()
        > best - 4.5 * (0.5 / 1000) ** 0.5
    )
    assert model.generate(2000, seed=0, steps=3).std() == pytest.approx(
        frames.std(), rel=0.25
    )


@pytest.mark.parametrize(
    "call, words",
    [
        (lambda m: m.given(np.zeros(3)), r"shape \(frames, 3\)"),
        (lambda m: m.given([np.zeros((4, 3)), np.zeros((3, 4))]), r"frames\[1\]"),
        (lambda m: rl.fit(m, np.zeros((2, 3))), "3 frames or more"),
        (
            lambda m: rl.fit(m, [np.zeros((4, 3)), np.full((4, 3), 90)]),
            r"data\[1\] has values",
        ),
        (lambda m: m.generate(3, np.full((2, 3), np.nan)), "prime holds NaN"),
        (lambda m: m.fill(np.zeros((4, 3)), np.ones(4)), "known must be"),
        (lambda m: rl.RNNRBM(3, 4, 5, cell="GRU"), "cell must be one of"),
        (lambda m: rl.RNNRBM(3, 4, 5, dropout=1), "less than 1"),
    ],
)
def test_mistakes_are_named(call, words):
    with pytest.raises(ValueError, match=words):
        call(FAMILIES["autoregressive"]())


def test_a_sequence_that_blows_up_is_refused():
    model = rl.AutoregressiveRBM(1, 2, order=1, visible="gaussian")
    model.A.data[:] = 10
    with pytest.raises(ValueError, match="blew up"):
        model.generate(100, seed=0)


def test_a_layer_of_units_trains_like_its_name():
    models = [
        rl.AutoregressiveRBM(3, 4, 2, visible=x) for x in ("binary", rl.units.Binary(3))
    ]
    for model in models:
        rl.fit(model, pieces(20), epochs=2, seed=0)
    assert_close(*(model.state_dict() for model in models))
