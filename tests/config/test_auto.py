"""What `--scale=auto` and `--scale=small` make of a user's own images."""

import numpy as np
import pytest

from lifelong_vae.building.resolve import resolve
from lifelong_vae.building.scripts import SCRIPTS
from lifelong_vae.comparison.grid import Grid
from lifelong_vae.data.errors import InputError
from lifelong_vae.experiments.options import Places
from lifelong_vae.runs.folder import write_json
from lifelong_vae.runs.launch import Destination, settings_and_folder
from tests.toys import random_pixels, save_image


@pytest.fixture(autouse=True)
def sources(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for number, image in enumerate(random_pixels(10, 200, 3)):
        save_image(tmp_path / f"photos/{number % 2}/{number}.png", image[:150])
    np.savez("scans.npz", x_train=random_pixels(100, 20).repeat(3, 3), y_train=np.arange(100) % 2)


def settings_of(kind, source, run_dir=None, **flags):
    script, destination = SCRIPTS[kind], Destination(run_dir=run_dir)
    return settings_and_folder(
        script, {script.sources_flag: source, **flags}, Places(), destination
    )[0]


@pytest.mark.parametrize(
    ("kind", "source", "flags", "expected"),
    [
        ("unsupervised", "photos", {}, {"data_shape": (8, 150, 3), "image_size": 128}),
        ("unsupervised", "photos", {}, {"network": "grid", "gate": "shift", "replay_images": 0}),
        ("unsupervised", "photos", {"threshold": 5}, {"gate": "threshold", "replay_images": None}),
        ("unsupervised", "photos", {"epochs": 2}, {"min_updates": 0}),
        ("unsupervised", "photos", {"network": "colour"}, {"likelihood": "squared_error"}),
        ("unsupervised", "scans.npz", {}, {"network": "grey_grid", "image_size": 20}),
        ("unsupervised", "mnist_sample,photos", {}, {"scale": "auto", "network": "grid"}),
        ("unsupervised", "mnist_sample", {}, {"scale": "paper", "data_shape": ()}),
        ("unsupervised", "photos", {"scale": "paper"}, {"width": 1.0, "min_updates": 0}),
        ("unsupervised", "photos", {"scale": "small"}, {"min_updates": 248}),
        ("unsupervised", "mnist_sample", {"scale": "small"}, {"min_updates": 0}),
        ("unsupervised", "photos", {"max_components": 1}, {"replay_images": None}),
        ("unsupervised", "photos", {"method": "replay"}, {"network": "convolutional"}),
        ("stream", "photos", {"method": "dynamic_ocm"}, {"likelihood": "squared_error"}),
        ("stream", "photos", {"network": "colour"}, {"objective": "generation"}),
        ("stream", "photos", {"objective": "classification", "width": 0.5}, {"method": "shift"}),
        ("stream", "photos", {"backbone": "hf://a/b", "scale": "paper"}, {"image_size": 150}),
        ("supervised", "photos", {}, {"backbone": "patches", "image_size": 32}),
        ("stream", "photos", {}, {"objective": "generation", "method": "shift", "network": "grid"}),
        ("stream", "photos", {}, {"prior": "flow", "conditional": True, "steps_per_batch": 8}),
        ("stream", "photos", {"epochs": 2}, {"steps_per_batch": None, "min_updates": 0}),
        ("stream", "photos", {"prior": "gaussian"}, {"conditional": False, "memory_budget": 1000}),
        ("stream", "photos", {"method": "er", "objective": "generation"}, {"conditional": False}),
        ("unsupervised", "scans.npz", {}, {"prior": "flow", "block_latents": 4}),
        ("stream", "scans.npz", {}, {"objective": "density", "network": "grey"}),
        ("stream", "photos", {"objective": "classification"}, {"method": "srda"}),
        ("stream", "photos", {"method": "er"}, {"backbone": "patches"}),
        ("stream", "photos", {"method": "er", "backbone": "none"}, {"network": "shallow"}),
        ("stream", "photos", {"backbone": "hf://a/b"}, {"image_size": 150, "is_pretrained": True}),
        ("stream", "split_cifar10", {"backbone": "patches"}, {"classifier_layers": "dense_400"}),
    ],
)
def test_its_choices(kind, source, flags, expected):
    settings = settings_of(kind, source, **flags)
    assert {name: getattr(settings, name) for name in expected} == expected


def write_run(folder, settings):
    config = dict.fromkeys(["backend", "device", "sources"]) | {"kind": "unsupervised"}
    write_json(folder / "config.json", config | {"settings": settings})


@pytest.mark.parametrize(
    ("source", "flags", "expected"),
    [
        ("photos", {"gate": "ratio"}, {"replay_images": None, "data_shape": (80, 20, 1)}),
        ("mnist_sample", {"scale": "small"}, {"min_updates": 248}),
    ],
)
def test_a_run_that_carries_on_fits_its_new_data(source, flags, expected, tmp_path):
    write_run(tmp_path / "run", settings_of("unsupervised", source, **flags).stored)
    write_json(tmp_path / "run/metrics.json", {})
    settings = settings_of("unsupervised", "scans.npz", continue_from="run")
    assert {name: getattr(settings, name) for name in expected} == expected


def test_a_comparison_keeps_the_colour(tmp_path):
    grid = Grid(SCRIPTS["stream"], ["ocm", "shift"], {"stream": "photos"}, {})
    planned = (grid.planned(candidate, Places(), tmp_path) for candidate in grid.candidates)
    assert {each.settings.objective for each in planned} == {"generation"}


def test_a_short_stream_gets_more_steps_for_each_batch():
    steps = [
        resolve(SCRIPTS["stream"], method="er", scale="small", data_shape=(images, 28, 1))
        for images in (100, 60_000)
    ]
    assert [each.steps_on(10) for each in steps] == [50, 1]


@pytest.mark.parametrize("flags", [{}, {"scale": "paper"}])
def test_a_run_that_has_begun_keeps_its_choices(flags, tmp_path):
    first = settings_of("unsupervised", "photos", **flags)
    stored = first.stored | ({} if flags else {"learning_rate": 0.5})  # An earlier recipe's.
    write_run(tmp_path / "run", stored)
    (tmp_path / "photos").rename(tmp_path / "moved")
    assert settings_of("unsupervised", "photos", tmp_path / "run").stored == stored


@pytest.mark.parametrize(
    ("kind", "flags", "message"),
    [
        ("unsupervised", {"backbone": "patches"}, "for classification"),
        ("stream", {"backbone": "hf://nothing"}, "unknown --backbone"),
        ("stream", {"backbone": "patches", "network": "colour"}, "is for pixels"),
        ("stream", {"backbone": "patches", "classifier_layers": "resnet"}, "is for pixels"),
        ("stream", {"method": "slda", "classifier_layers": "resnet"}, "no hidden layer"),
        ("stream", {"data_shape": (1, 2)}, "three numbers"),
    ],
)
def test_what_is_refused(kind, flags, message):
    with pytest.raises(InputError, match=message):
        settings_of(kind, "photos", **flags)
