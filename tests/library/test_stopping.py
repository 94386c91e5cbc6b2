"""Validation data, named monitors and early stopping."""

import numpy as np
import pytest
import torch

import rbmlib as rl
from rbmlib.training import monitors

# Few noisy copies of two patterns: first there is structure to learn, then only noise.
rng = np.random.default_rng(0)
DATA = (rng.random((2, 40)) < 0.5)[np.arange(120) % 2] ^ (rng.random((120, 40)) < 0.15)
TRAIN, VALID = DATA[:20], DATA[20:]
OPTIONS = {"epochs": 400, "record_every": 10, "validation": VALID, "seed": 0}


def test_validation_rows_are_scored_and_never_learnt():
    watched, alone = rl.RBM(40, 8), rl.RBM(40, 8)
    history = rl.fit(watched, TRAIN, **OPTIONS)
    rl.fit(alone, TRAIN, **OPTIONS | {"validation": None})
    assert torch.equal(watched.W, alone.W)
    for prefix, v in ("", TRAIN), ("validation_", VALID):
        for score in rl.log_likelihood, rl.reconstruction_error:
            want = score(watched, v).mean().item()
            assert history[prefix + score.__name__][-1] == pytest.approx(want)


@pytest.mark.parametrize(
    ("n", "score"), [(8, rl.log_likelihood), (40, rl.pseudo_likelihood)]
)
@pytest.mark.parametrize("patience", [3, 1000])
def test_the_best_parameters_are_kept(n, score, patience):
    model = rl.RBM(40, n)
    curve = rl.fit(model, TRAIN, patience=patience, **OPTIONS)[
        f"validation_{score.__name__}"
    ]
    assert len(curve) == min(40, curve.argmax() + 1 + patience)
    assert score(model, VALID).mean().item() == pytest.approx(curve.max())
    assert curve.max() > curve[-1]


def test_each_trial_keeps_its_own_best():
    trials = rl.Trials(40, 6, 5)
    history = rl.fit(trials, TRAIN, patience=9, **OPTIONS | {"record_every": 1})
    curves = history["validation_log_likelihood"]
    assert len(set(curves.argmax(0))) > 1
    assert rl.log_likelihood(trials, VALID).mean(0).tolist() == pytest.approx(
        curves.max(0)
    )


@pytest.mark.parametrize("after_best", [-1, 1, 3])
def test_resuming_stops_where_an_unbroken_run_does(after_best, tmp_path):
    whole, resumed, options = rl.RBM(40, 8), rl.RBM(40, 8), OPTIONS | {"patience": 3}
    epochs = rl.fit(whole, TRAIN, **options)["epoch"]
    options["checkpoint"] = tmp_path / "run"
    stop = [lambda run: run.epoch == epochs[after_best - 4] and run.stop()]
    rl.fit(rl.RBM(40, 8), TRAIN, callbacks=stop, **options)
    assert (rl.fit(resumed, TRAIN, **options)["epoch"] == epochs).all()
    assert torch.equal(resumed.W, whole.W)
    assert torch.equal(rl.load(tmp_path / "run").W, whole.W)
    for name, other in ("patience", 4), ("validation", VALID[1:]):
        with pytest.raises(ValueError, match=f"run with {name}"):
            rl.fit(rl.RBM(40, 8), TRAIN, **options | {name: other})


@pytest.mark.filterwarnings("ignore:mine is NaN")
def test_any_monitor_can_be_watched_and_nan_is_never_best():
    scores, seen, model = (
        iter([np.nan, np.nan, np.nan, 1, 2, np.nan, 0, 0, 9]),
        [],
        rl.RBM(40, 3),
    )
    rl.fit(
        model,
        TRAIN,
        monitors={"mine": lambda _: next(scores)},
        callbacks=[lambda run: seen.append(run.model.W.detach().clone())],
        epochs=20,
        watch="mine",
        patience=2,
    )
    assert len(seen) == 8 and torch.equal(model.W, seen[4])


@pytest.mark.parametrize("temperatures", [500, 2])
def test_a_large_model_records_ais_or_nan(temperatures, monkeypatch):
    runs = []

    def short(model, rows, seed):
        runs.append(
            rl.ais_log_z(model, rows[20:], 100, temperatures, anchored=False, seed=seed)
        )
        return runs[-1]

    monkeypatch.setattr(monitors, "AFFORDABLE", 0)
    monkeypatch.setattr(monitors, "ais_log_z", short)
    model, options = rl.RBM(40, 8), OPTIONS | {"epochs": 100, "record_every": 100}
    history = rl.fit(model, TRAIN, monitors=["log_likelihood"], **options)
    got = history["validation_log_likelihood"][-1]
    if temperatures == 2:
        assert np.isnan(got) and np.isnan(history["log_likelihood"][-1])
    else:
        (z,) = runs  # the two probes share it
        assert abs(got - rl.log_likelihood(model, VALID).mean()) < 4.5 * z.stderr


def test_watch_means_the_validation_score_and_must_be_one_number():
    history = rl.fit(
        rl.RBM(40, 8), TRAIN, patience=3, watch="log_likelihood", **OPTIONS
    )
    assert len(history["epoch"]) == history["validation_log_likelihood"].argmax() + 4
    each = {"each": lambda model: rl.log_likelihood(model, VALID)}
    with pytest.raises(ValueError, match="'each' must give one number"):
        rl.fit(rl.RBM(40, 8), TRAIN, monitors=each, watch="each", patience=3)
