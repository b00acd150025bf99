"""KID, precision, recall and copying, and which samples each task is scored on."""

import json
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from lifelong_vae.evaluation import extractors, neighbours
from lifelong_vae.evaluation.distances import coverage, kernel_distance
from lifelong_vae.evaluation.schedule import ScoredTask
from lifelong_vae.evaluation.task_samples import TaskSamples
from lifelong_vae.experiments.options import Places
from lifelong_vae.runs import scoring
from tests.evaluation.test_feature_scores import save_model
from tests.toy_runs import toy, write_toys
from tests.toys import flat_pixels, levels, random_pixels, task_of, train


def test_kid():
    # k(x, y) = (xy + 1)³. Within: k(0, 1) = 1 and k(1, 2) = 27. Between: (1 + 1 + 8 + 27) / 4.
    assert kernel_distance(np.array([[0], [1]]), np.array([[1], [2]])) == 1 + 27 - 2 * 37 / 4


def test_kid_is_unbiased_at_any_number_of_images():
    sets = np.random.default_rng(0).standard_normal((2000, 2, 3, 16))
    assert np.mean([kernel_distance(*pair) for pair in sets]) == pytest.approx(0, abs=0.04)


def test_coverage():
    # The third neighbours of 0 and of 4 are 3 away, so the balls reach from −3 to 7.
    others = np.array([[-3.1], [-2.9], [6.9], [7.1], [50]])
    assert coverage(np.arange(5)[:, None], others) == 2 / 5


def test_the_nearest_training_images_are_those_of_a_plain_loop():
    sources = [task_of(random_pixels(count, seed=count)) for count in (1500, 20)]
    everything = np.concatenate([source.train.pixels for source in sources])
    queries = np.concatenate([random_pixels(5, seed=3), everything[[1400, -1]]])
    nearest, distances = neighbours.nearest_training_images(queries, sources)
    for query, found, distance in zip(queries, nearest, distances, strict=True):
        plain = [np.linalg.norm((query / 255 - image / 255).ravel()) for image in everything]
        assert found.tolist() == everything[np.argmin(plain)].tolist()
        assert distance == pytest.approx(min(plain), abs=2e-3)


def test_copies_have_a_ratio_near_0_and_fresh_images_near_1():
    sources, test = [task_of(random_pixels(300))], random_pixels(100, seed=1)
    assert neighbours.copying(sources[0].train.pixels[:100], test, sources)["ratio"] < 0.01
    fresh = neighbours.copying(random_pixels(100, seed=2), test, sources)
    assert fresh["ratio"] == pytest.approx(1, abs=0.05)


def two_tasks(draw, class_counts):
    """A stream of a dark class and a bright one."""
    labels = np.repeat([0, 1], 4)
    sources = [task_of(flat_pixels(10 + 200 * labels), labels)]
    settings = SimpleNamespace(sample_images=8)
    scenario = SimpleNamespace(sources=sources, settings=settings, train_labels=[labels])
    sampler = SimpleNamespace(draw=draw, class_counts=lambda: np.array([class_counts]))
    sampler.mixture = SimpleNamespace(seed=0)
    tasks = [ScoredTask("", 0, np.flatnonzero(labels == label), 0) for label in (0, 1)]
    return TaskSamples(scenario, sampler, tasks)


def test_a_task_is_drawn_by_its_labels():
    images = two_tasks(lambda count, rng, labels, component: flat_pixels(100 + labels), [4, 4])
    assert [levels(images.drawn(task)) for task in (0, 1)] == [[100] * 4, [101] * 4]
    assert levels(images.real(1)) == [210] * 4


def test_without_labels_a_task_gets_the_first_samples_that_look_like_it():
    images = two_tasks(lambda count, *_: flat_pixels(np.resize([20, 150, 60, 250], count)), [0, 0])
    assert [levels(images.drawn(task)) for task in (0, 1)] == [[20, 60] * 2, [150, 250] * 2]
    forgetful = two_tasks(lambda count, *_: flat_pixels(np.resize([200, 150], count)), [0, 0])
    assert levels(forgetful.drawn(0)) == [150] * 4


def test_an_image_is_extracted_once_and_real_ones_are_kept_for_other_runs():
    seen = []

    def forward(images, gain=1):
        seen.append(len(images))
        return gain * images.mean(axis=(1, 2)), np.zeros((len(images), 0))

    pixels, first = flat_pixels([3, 5, 3]), extractors.Extractor("mean", forward)
    assert first.of_real(pixels)[:, 0].tolist() == [3, 5, 3]
    second, calls = extractors.Extractor("mean", forward), len(seen)
    assert second.of_real(pixels)[:, 0].tolist() == second(pixels)[0][:, 0].tolist() == [3, 5, 3]
    assert len(seen) == calls
    changed = extractors.Extractor("mean", lambda images: forward(images, 2))
    assert changed.of_real(pixels)[:, 0].tolist() == [6, 10, 6]


@pytest.mark.slow
@pytest.mark.parametrize(("job", "tasks"), [("stream generation", 3), ("tasks reconstruction", 2)])
def test_a_run_scores_its_samples_by_task_and_keeps_each_extractor_s_scores(job, tasks, tmp_path):
    write_toys(tmp_path)
    flags = {"prior": "fitted", "conditional": True, "extractor": "random"}
    settings = toy(job, "finetune", **flags)
    settings = replace(settings, stream="toy") if tasks == 3 else settings
    metrics = train(settings, run := tmp_path / "run")["metrics"]
    rows = metrics["extractor"]["sample_tasks"]
    assert ["sample_fid_when_learned" in row for row in rows] == [True] * (tasks - 1) + [False]
    assert (metrics["given"], metrics["tasks"][0]["sample_fid"] > 0) == (
        ["given any class labels"],
        True,
    )
    assert {"classes.png", "nearest.png"} <= {file.name for file in (run / "figures").iterdir()}

    save_model(tmp_path / "inception", 2048, None)
    for extractor in ("inception", "none"):
        scoring.evaluate([run], Places(data_dir=tmp_path), None, extractor)
        now = json.loads((run / "metrics.json").read_text())
        assert (now["extractor"]["is_inception"], "inception_score" in now["overall"]) == (
            True,
            False,
        )
        assert now["overall"]["sample_fid"] != metrics["overall"]["sample_fid"]
        assert now["other_extractors"][0]["sample_fid"] == metrics["overall"]["sample_fid"]
        assert "sample_fid" in now["tasks"][0]
    assert "a seeded random network" in (run / "report.html").read_text()
