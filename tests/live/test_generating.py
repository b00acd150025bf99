"""`Model.sample` with a label, `Model.interpolate`, and what a flow learns."""

import numpy as np
import pytest

import lifelong_vae
from lifelong_vae import InputError, Model
from tests.live.streams import batches, everything, shapes

SMALL = {"objective": "generation", "width": 0.25, "flow_width": 16, "batch_size": 16}
PATTERNS = np.stack([shapes([label] * 50).mean(axis=0) for label in range(4)])


def classes_of(images):
    return np.square(images[:, None] - PATTERNS).sum(axis=(2, 3, 4)).argmin(axis=1)


@pytest.fixture(scope="module")
def model():
    """It learns 'a' and then 'b', and then a third pattern that has no label."""
    model = Model(**SMALL, trial_images=32)
    for pattern, label in enumerate(["a", "b", None]):
        model.partial_fit(shapes([pattern] * 160, pattern), label and [label] * 160)
    return model


def test_the_defaults_draw_each_class_after_a_stream(model):
    assert (model.settings["prior"], model.classes) == ("flow", ["a", "b"])
    assert classes_of(model.sample(20, label="a")).tolist() == [0] * 20
    assert classes_of(model.sample(20, label="b")).tolist() == [1] * 20
    assert np.bincount(classes_of(model.sample(150))) == pytest.approx([50] * 3, abs=15)
    assert model.sample(0, label="a").shape == (0, 12, 12, 1)


def test_a_label_that_cannot_be_drawn_is_named(model):
    with pytest.raises(InputError, match=r"has learned \('a', 'b'\), not 'c'"):
        model.sample(1, label="c")
    with pytest.raises(InputError, match=r"component 1 has learned \('b'\), not 'a'"):
        model.sample(1, 1, label="a")
    with pytest.raises(InputError, match="once for each class"):
        model.sample(2, label=["a", "b"])
    with pytest.raises(InputError, match="cannot predict"):
        model.predict(shapes([0]))
    plain = Model(**SMALL, conditional=False, prior="gaussian", steps_per_batch=1)
    with pytest.raises(InputError, match="given no labels"):
        plain.partial_fit(shapes([0] * 16), [0] * 16).sample(1, label=0)


def test_a_path_is_smooth_and_ends_at_one_component_s_reconstructions(model):
    ends = shapes([0, 1], seed=9)
    path = model.interpolate(*ends, 40).astype(float)
    by_component = [model.decode(model.encode(ends, k), k) for k in range(model.components)]
    assert min(np.abs(path[[0, -1]] - decoded).max() for decoded in by_component) <= 1
    moves = np.linalg.norm(np.diff(path, axis=0).reshape(39, -1), axis=1)
    assert 0 < moves.max() < 0.25 * moves.sum()
    assert model.interpolate(ends[:1], ends[1:], 40).tolist() == path.tolist()
    for steps in (1, 2.5):
        with pytest.raises(InputError, match="at least 2"):
            model.interpolate(*ends, steps)
    with pytest.raises(InputError, match="not a batch of 2"):
        model.interpolate(ends, ends)


@pytest.mark.slow
def test_a_saved_generator_goes_on_exactly_with_more_classes_than_it_had_room_for(model, tmp_path):
    model.save(tmp_path)
    first, second = lifelong_vae.load(tmp_path), lifelong_vae.load(tmp_path)
    assert first.sample(3, label="b").tolist() == model.sample(3, label="b").tolist()
    (one, two) = batches(shapes([3] * 32), np.arange(32).astype(str), 16)
    first.partial_fit(*one).save(tmp_path / "again")
    first = lifelong_vae.load(tmp_path / "again").partial_fit(*two)
    assert everything(first) == everything(second.fit([one, two]))
    assert classes_of(first.sample(8, label="a")).tolist() == [0] * 8


@pytest.mark.slow
def test_a_flow_separates_what_a_gaussian_blends():
    images, blends = shapes(np.arange(256) % 2), {}
    for prior in ("fitted", "flow"):
        flags = SMALL | {"objective": "reconstruction", "prior": prior, "epochs": 60}
        drawn = Model(kind="tasks", **flags).partial_fit(images).sample(200).astype(float)
        direction = (PATTERNS[1] - PATTERNS[0]).ravel()
        places = (drawn - PATTERNS[0]).reshape(200, -1) @ direction / (direction @ direction)
        blends[prior] = np.mean(np.abs(places - 0.5) < 0.25)
    assert blends["flow"] < blends["fitted"] / 3


@pytest.mark.slow
@pytest.mark.parametrize("classifier", ["separate", "cvae"])
def test_a_supervised_mixture_draws_a_class_from_the_component_that_learned_it(classifier):
    flags = {"scale": "tiny", "network": "steady", "image_size": 12, "classifier": classifier}
    model = Model(kind="tasks", **flags, threshold=0.0, epochs=100, learning_rate=0.01)
    for first in (0, 2):
        labels = first + np.arange(128) % 2
        model.partial_fit(shapes(labels), labels)
    for label in range(4):
        assert np.mean(classes_of(model.sample(30, label=label)) == label) > 0.8


def test_a_reused_component_replays_each_class_under_its_own_label():
    flags = SMALL | {"objective": "reconstruction", "prior": "fitted", "epochs": 20}
    model = Model(kind="tasks", **flags, max_components=1)
    for labels in (np.arange(96) % 2, np.full(96, 2)):
        model.partial_fit(shapes(labels), labels)
    drawn = [classes_of(model.sample(10, label=label)).tolist() for label in range(3)]
    assert drawn == [[0] * 10, [1] * 10, [2] * 10]
