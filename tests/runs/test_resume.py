"""Whole runs on a toy network: stopped, resumed, refused and damaged."""

import json
import signal
import sys
from dataclasses import replace
from functools import partial

import numpy as np
import pytest

import lifelong_vae
from lifelong_vae.building.build import build
from lifelong_vae.data.errors import InputError
from lifelong_vae.data.examples import Examples
from lifelong_vae.engine.learner import Moment, Stage
from lifelong_vae.evaluation.extractors import Extractor
from lifelong_vae.evaluation.scenario import load_scenario
from lifelong_vae.evaluation.scored_images import ScoredImages
from lifelong_vae.experiments.options import Places
from lifelong_vae.models.mixture import Mixture
from lifelong_vae.runs import checkpoint, scoring
from lifelong_vae.runs.folder import RunFolder
from lifelong_vae.runs.log import logging_to
from lifelong_vae.runs.saving import saving
from tests import toy_runs
from tests.toy_networks import dense_network
from tests.toy_runs import (
    ANALYSE,
    CLASSIFY,
    FINETUNE,
    GENERATE,
    LIMIX,
    STREAM,
)
from tests.toys import load, outcome, random_pixels, stop_at, train, with_noise

pytestmark = pytest.mark.slow

toy_world = pytest.fixture(autouse=True)(toy_runs.toy_world)


def test_a_teacher_and_its_student_resume_within_a_replay(tmp_path, monkeypatch, capsys):
    expected = train(LIMIX, tmp_path / "whole")
    with monkeypatch.context() as patch:
        stop_at(patch, 22, lambda: signal.raise_signal(signal.SIGINT))
        with pytest.raises(KeyboardInterrupt):
            train(LIMIX, tmp_path / "stopped")
    assert train(LIMIX, tmp_path / "stopped") == expected
    assert "Resuming after 22 updates" in capsys.readouterr().out


def test_the_analysis_resumes_and_changes_no_training(tmp_path, monkeypatch):
    expected = train(ANALYSE, tmp_path / "whole")
    for update in (2, 18):  # Within an auxiliary classifier, then within the second task.
        with monkeypatch.context() as patch:
            stop_at(patch, update, lambda: signal.raise_signal(signal.SIGINT))
            with pytest.raises(KeyboardInterrupt):
                train(ANALYSE, tmp_path / "stopped")
    assert train(ANALYSE, tmp_path / "stopped") == expected
    plain = train(replace(ANALYSE, analysis=False), tmp_path / "plain")
    assert plain["weights"] == expected["weights"]


def test_a_missing_extractor_costs_two_scores_and_loses_none(tmp_path, monkeypatch, capsys):
    folder, places = tmp_path / "run", Places(data_dir=tmp_path)
    settings = replace(GENERATE, stream="toy", extractor="inception")
    load_scenario(settings, places)
    assert "FID and the like will not be measured" in capsys.readouterr().err
    plain = train(settings, folder)["metrics"]
    assert ("fid" in plain["overall"], "psnr" in plain["overall"]) == (False, True)

    scoring.evaluate([folder], places, None, extractor="random")
    printed, scored = capsys.readouterr(), outcome(folder)["metrics"]
    assert "6 test images are too few" in printed.err
    assert "a seeded random network on 6 images; not comparable" in printed.out
    assert scored["overall"]["fid"] > 0
    monkeypatch.setattr(Extractor, "__call__", lambda *_: 1 / 0)
    scoring.evaluate([folder], places, None, extractor="random")
    assert "cannot be used: division by zero" in capsys.readouterr().err
    assert outcome(folder)["metrics"] == scored


def test_another_extractor_leaves_inception_s_scores_and_one_image_gets_none(tmp_path):
    folder = RunFolder(tmp_path / "run")
    metrics = train(replace(GENERATE, stream="toy"), folder.path)["metrics"]
    metrics["extractor"] |= {"name": "inception", "is_inception": True}
    fid, metrics["overall"]["fid"] = metrics["overall"]["fid"], 12.5
    folder.metrics.write_text(json.dumps(metrics))
    scoring.evaluate([folder.path], Places(data_dir=tmp_path), None, extractor="random")
    again = outcome(folder.path)["metrics"]
    assert (again["overall"]["fid"], again["other_extractors"][0]["fid"]) == (12.5, fid)
    assert (
        "fid"
        not in train(replace(GENERATE, stream="toy", test_images=1), tmp_path / "one")["metrics"][
            "overall"
        ]
    )


def test_a_report_replaces_only_an_earlier_report(tmp_path):
    train(FINETUNE, (folder := RunFolder(tmp_path / "run")).path)
    evaluate = partial(scoring.evaluate, [folder.path], Places(data_dir=tmp_path))
    for path in (folder.checkpoint, folder.log, tmp_path / "toy.npz"):
        before = path.read_bytes()
        with pytest.raises(InputError, match="choose another --report"):
            evaluate(path)
        assert path.read_bytes() == before
    (tmp_path / "page.html").write_bytes(folder.report.read_bytes() + b"stale")
    evaluate(tmp_path / "page.html")
    assert (tmp_path / "page.html").read_bytes() == folder.report.read_bytes()


def test_a_finished_run_and_validation_scores_say_what_they_are(tmp_path, capsys):
    for is_repeated in (False, True):
        train(replace(FINETUNE, validation=True), tmp_path / "run")
        printed = capsys.readouterr().out
        assert ("already finished" in printed, "Scores on validation images" in printed) == (
            is_repeated,
            True,
        )


def test_noise_that_was_saved_twice_scores_at_chance(tmp_path):
    images, labels = random_pixels(150, 12), np.random.default_rng(0).integers(3, size=150)
    np.savez(
        tmp_path / "twice.npz", x_train=np.tile(images, (2, 1, 1, 1)), y_train=np.tile(labels, 2)
    )
    eager = {"epochs": 30, "learning_rate": 0.01, "train_images": None, "test_images": None}
    train(replace(CLASSIFY, tasks="twice", evaluate_every=99, **eager), tmp_path / "run")
    task = load("twice", tmp_path, 12, channels=1)
    model = lifelong_vae.load(tmp_path / "run")
    learned, held_out = (
        np.mean(model.predict(each.pixels) == each.labels) for each in (task.train, task.test)
    )
    deviation = np.sqrt(2 / 9 / (len(task.test.labels) / 2))
    assert learned > 0.9 > 1 / 3 + 3 * deviation > held_out


def test_shuffled_test_labels_change_no_route_and_no_prediction(tmp_path, monkeypatch):
    images, labels, classify = (
        random_pixels(32, 12),
        np.arange(32) % 3,
        ScoredImages.log_probabilities,
    )
    outcomes, seen = [], []

    def recorded(evaluator, component):
        guesses = classify(evaluator, component)
        seen[-1].append((evaluator.chosen.tolist(), guesses.tolist()))
        return guesses

    monkeypatch.setattr(ScoredImages, "log_probabilities", recorded)
    others = with_noise(images, 20)
    for name, test_labels in (("true", labels), ("shuffled", np.roll(labels, 1))):
        arrays = {"x_train": images, "y_train": labels, "x_test": others, "y_test": test_labels}
        np.savez(tmp_path / "classes.npz", **arrays)
        seen.append([])
        settings = replace(CLASSIFY, threshold=0.0, learning_rate=0.03)
        outcomes.append(train(settings, tmp_path / name)["metrics"])
    assert seen[0] == seen[1]
    assert (outcomes[0]["components"], outcomes[0]["routing"]) == (2, outcomes[1]["routing"])
    true, shuffled = (each["forgetting"]["accuracy"][0][0] for each in outcomes)
    assert true > 50 > shuffled


def test_a_crash_loses_only_the_steps_since_the_last_checkpoint(tmp_path, monkeypatch, capsys):
    settings = replace(FINETUNE, tasks="toy,toy+invert")
    with monkeypatch.context() as patch:
        stop_at(patch, 14, lambda: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            train(settings, tmp_path / "crashed")
    with pytest.raises(InputError, match="task 1 of 2; repeat its training command"):
        scoring.evaluate([tmp_path / "crashed"], Places(data_dir=tmp_path), None)
    assert train(settings, tmp_path / "crashed") == train(settings, tmp_path / "whole")
    assert "Resuming after 8 updates" in capsys.readouterr().out


@pytest.mark.parametrize("settings", [replace(LIMIX, tasks="toy,toy+invert"), STREAM])
def test_watching_changes_nothing_and_the_seed_does(settings, tmp_path):
    often = train(replace(settings, evaluate_every=1), tmp_path / "often")
    seldom = train(replace(settings, evaluate_every=99, curve_images=2), tmp_path / "seldom")
    assert (often["weights"], often["metrics"]) == (seldom["weights"], seldom["metrics"])
    assert len(often["log"]) > len(seldom["log"])
    assert train(replace(settings, seed=1), tmp_path / "other")["weights"] != often["weights"]


def test_a_finished_folder_is_kept_from_other_settings_data_and_processes(tmp_path):
    folder = tmp_path / "run"
    expected = train(FINETUNE, folder)
    with pytest.raises(InputError, match="epochs was 2, now 3"):
        train(replace(FINETUNE, epochs=3), folder)
    with pytest.raises(InputError, match="another script"):
        train(STREAM, folder)
    with RunFolder(folder).locked(), pytest.raises(InputError, match="another process"):
        train(FINETUNE, folder)
    assert train(FINETUNE, folder) == expected
    toy_runs.write_toys(tmp_path, test_seed=2)
    with pytest.raises(InputError, match="the test images of toy are not those"):
        train(FINETUNE, folder)
    np.savez(tmp_path / "toy.npz", **{**np.load(tmp_path / "toy.npz"), "y_train": np.arange(32)})
    with pytest.raises(InputError, match="the train labels of toy are not those"):
        train(FINETUNE, folder)


def test_a_last_step_that_diverges_is_not_saved_as_a_finished_run(tmp_path):
    settings = replace(FINETUNE, epochs=1, batch_size=32, learning_rate=3e38, evaluate_every=9)
    with pytest.raises(FloatingPointError):
        train(settings, tmp_path / "run")
    assert checkpoint.load(RunFolder(tmp_path / "run").checkpoint)["progress"]["updates"] == 0


def test_files_that_are_not_a_runs_are_left_alone(tmp_path):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine" / "metrics.json").write_text("mine")
    with pytest.raises(InputError, match="choose another --run_dir"):
        train(FINETUNE, tmp_path / "mine")
    assert (tmp_path / "mine" / "metrics.json").read_text() == "mine"


def test_a_failed_save_keeps_the_checkpoint_and_a_damaged_one_is_named(tmp_path, monkeypatch):
    folder = RunFolder(tmp_path / "run")
    train(FINETUNE, folder.path)
    whole, mixture = folder.checkpoint.read_bytes(), Mixture(dense_network())

    def fill_the_disk(file, **arrays):
        file.write(b"half")
        raise OSError("No space left on device")

    monkeypatch.setattr(np, "savez", fill_the_disk)
    with pytest.raises(OSError, match="No space"):
        checkpoint.save(folder.checkpoint, mixture)
    assert set(folder.checkpoint.parent.iterdir()) == {folder.checkpoint, folder.novelty}
    assert folder.checkpoint.read_bytes() == whole

    folder.checkpoint.write_bytes(whole[:-100])
    with pytest.raises(InputError, match="not a readable checkpoint"):
        train(FINETUNE, folder.path)
    folder.config.write_text(json.dumps({"format": 2}))
    with pytest.raises(InputError, match="has format 2"):
        train(FINETUNE, folder.path)


@pytest.mark.skipif(sys.platform != "linux", reason="it needs /dev/full")
def test_a_log_that_fills_the_disk_names_its_folder(tmp_path):
    folder = RunFolder(tmp_path)
    folder.log.symlink_to("/dev/full")
    full = pytest.raises(OSError, match=f"No space.*{tmp_path.name}")
    with full, folder.locked(), logging_to(folder) as update_log:
        update_log([{"event": "loss", "updates": 1, "model": 2.0}])


def test_a_run_saves_at_its_start_and_then_once_a_minute(tmp_path, monkeypatch):
    learner, now, saves = build(STREAM), [0], []
    monkeypatch.setattr(checkpoint, "save", lambda *_, **__: saves.append(now[0]))
    with saving(learner, RunFolder(tmp_path), clock=lambda: now[0]) as save_if_due:
        stage = Stage(Examples(random_pixels(1)))
        save_if_due(stage, Moment.AFTER_BEGIN)
        save_if_due(stage, Moment.AFTER_LESSONS)
        for now[0] in range(25, 200, 25):
            save_if_due(stage, Moment.AFTER_CHUNK)
    assert (saves, learner.progress.seconds) == ([0, 75, 150], 175)
