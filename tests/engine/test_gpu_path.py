"""The code that a GPU runs, which `--jit_compile=on` takes on any device."""

from unittest.mock import patch

import keras
import numpy as np
import pytest
from keras import ops

from lifelong_vae.data import cache
from lifelong_vae.data.errors import InputError
from lifelong_vae.data.examples import Examples
from lifelong_vae.devices import startup
from lifelong_vae.engine import loop
from lifelong_vae.methods.streams.buffers import NoMemory
from lifelong_vae.methods.streams.er import ExperienceReplay
from lifelong_vae.models import backend, gpu_path, recompilations
from lifelong_vae.models.backbones.hub import resized
from tests.conftest import DEVICE, only_tensorflow
from tests.engine.test_loop import vae_lesson
from tests.methods import linear
from tests.toys import index_by_a_slice, learn, random_pixels, toy_method, weights_of


@pytest.mark.parametrize("choice", ["on", "off", "auto"])
def test_the_flag_chooses_the_path(choice, as_on_a_gpu):
    startup.start(jit_compile=choice)
    assert gpu_path.wants_xla() == {"on": True, "off": False, "auto": DEVICE.is_gpu}[choice]


def test_a_gpu_without_xla_keeps_the_rest_of_its_path(as_on_a_gpu, monkeypatch):
    """It must still upload a large task in pieces, and gather its batches on the card."""
    monkeypatch.setattr(backend, "start", lambda deterministic: "a card")
    startup.start(jit_compile="off")
    assert (gpu_path.is_taken(), gpu_path.wants_xla()) == (True, False)
    monkeypatch.undo()


@pytest.mark.parametrize("seed", [(5, 7), (2**31 - 1, 0)])
def test_both_paths_draw_the_same_numbers(seed, as_on_a_gpu):
    def draws(key):
        keys = [key := backend.fold(key, number) for number in range(4)]  # Some are negative.
        weights = ops.array([1.0, 0.0, 1.0, 1.0])
        return [
            ops.stack([backend.uniform(key, (3, 5)) for key in keys]),
            ops.stack([backend.normal(key, (3, 5)) for key in keys]),
            backend.categorical(keys[-1], weights, 200),
        ]

    key = ops.cast(np.array(seed), backend.key(np.random.default_rng()).dtype)
    compiled = backend.compile_reader(draws, [])([], key)
    gpu_path.take(False)
    for found, plain in zip(compiled, draws(key), strict=True):
        assert np.asarray(found) == pytest.approx(np.asarray(plain), abs=1e-5)
    assert set(np.asarray(compiled[-1]).tolist()) == {0, 2, 3}


def replay_twice():
    method = linear.method_of(ExperienceReplay, long_term_size=6, replay_size=4, steps_per_batch=1)
    old, new = linear.examples([0, 1, 0, 1]), linear.examples([2, 2, 2, 1], seed=1)
    learn(method, old.pixels, old.labels)
    before = linear.weights(method)
    learn(method, new.pixels, new.labels)
    expected = before - 0.5 * linear.cross_entropy_gradient(before, old + new)
    assert linear.weights(method) == pytest.approx(expected, abs=1e-5)


def test_an_online_method_replays_from_its_buffer_and_compiles_once(as_on_a_gpu):
    replay_twice()
    assert as_on_a_gpu == []


@pytest.mark.skipif(DEVICE.backend != "jax", reason="it is JAX's")
def test_a_program_is_loaded_from_the_disk_and_learns_the_same(as_on_a_gpu):
    import jax

    replay_twice()
    jax.clear_caches()
    with patch("jax._src.compiler.log_persistent_cache_hit") as hit:
        replay_twice()
    assert "jit__loop" in [call.args[0] for call in hit.call_args_list]
    assert list((cache.folder() / "jax").glob("jit__loop*"))


@only_tensorflow
def test_an_input_that_xla_needs_as_a_constant_is_named(as_on_a_gpu, monkeypatch, capsys):
    monkeypatch.setattr(loop, "row_of", index_by_a_slice)
    replay_twice()
    (complaint,) = as_on_a_gpu
    assert "XLA needs the loop's `first_step` as a constant" in complaint
    assert f"warning: {complaint}" in capsys.readouterr().err


@only_tensorflow
def test_to_repeat_its_results_a_gpu_scatters_with_xla(as_on_a_gpu, monkeypatch):
    """TensorFlow's own kernel would copy the whole buffer to the host and back."""
    plain = []

    def note_operations(graph):
        bodies = [
            each.graph for each in graph._functions.values() if "while_body" in str(each.name)
        ]
        plain.extend(operation.type for body in bodies for operation in body.get_operations())
        return 0

    startup.start(deterministic=True, jit_compile="on")
    monkeypatch.setattr("lifelong_vae.models.backend.tensorflow_flops.count", note_operations)
    replay_twice()
    assert "ResourceGather" in plain
    assert "ResourceScatterNdUpdate" not in plain


class Annealed(NoMemory):
    def compute_loss(self, step):
        return step.losses(step.batch) / (1 + self.stage)


class Measuring(NoMemory):
    def end(self, batch):
        self.measure(self.mixture.components[0], batch, lambda step: step.batch.images)
        super().end(batch)


class Growing(NoMemory):
    def end(self, batch):
        self.measure(self.mixture.components[0], batch[: 1 + self.stage], self.images)
        super().end(batch)

    def images(self, step):
        return step.batch.images


@pytest.mark.parametrize(
    ("method_type", "cause"),
    [
        (Annealed, "the training step keeps being compiled again, because it reads `self.stage`"),
        (Measuring, "<lambda> keeps being compiled again, because it is a new function"),
        (Growing, "the shape of input 2 changes, lately from (2, 4, 4, 1) to (3, 4, 4, 1)"),
    ],
)
def test_a_method_that_keeps_compiling_is_told_why(method_type, cause, capsys):
    method = toy_method(method_type, NoMemory.Config(batch_size=4, steps_per_batch=1, draws=1))
    for _ in range(4):
        learn(method, random_pixels(4), train=method_type is Annealed)
    (warning,) = capsys.readouterr().err.splitlines()
    assert cause in warning


def test_one_compilation_for_each_task_is_no_cause_for_a_warning(capsys):
    watch = recompilations.Watch("a step")
    for _ in range(20):
        recompilations.begin_task()
        watch.count("a new task has begun")
    assert capsys.readouterr().err == ""


def test_a_task_too_large_for_the_card_trains_in_pieces_to_the_same_weights(
    as_on_a_gpu, monkeypatch
):
    uploads, run = [], loop.Loop.run
    monkeypatch.setattr(
        loop.Loop, "run", lambda *a: uploads.append(a[4]["pixels"].shape[0]) or run(*a)
    )
    results = []
    # Twenty images of 16 bytes, and an eighth of the card for them.
    for card, rows in ((8 * 16 * 20, 20), (8 * 16 * 19, 19)):
        gpu_path.take(True, card)
        uploads.clear()
        component, lesson = vae_lesson()
        results.append((np.concatenate(list(lesson.chunks())).tolist(), weights_of(component)))
        assert set(uploads) == {rows}
    assert results[0] == results[1]


def test_a_buffer_too_large_for_the_card_is_refused(as_on_a_gpu):
    gpu_path.take(True, card_memory=1000)
    with pytest.raises(InputError, match="half of the GPU's memory"):
        linear.method_of(ExperienceReplay, long_term_size=1000)


@pytest.mark.parametrize("interpolation", ["bicubic", "bilinear"])
@pytest.mark.parametrize("side", [5, 20])
def test_a_backbone_s_resizing_is_keras_s_and_compiles(side, interpolation, as_on_a_gpu, capsys):
    images = random_pixels(2, 12, 3).astype(np.float32)
    expected = keras.layers.Resizing(side, side, interpolation, antialias=side < 12)(images)
    inputs = keras.Input((12, 12, 3))
    model = keras.Model(inputs, resized(inputs, side, interpolation))
    found = backend.compile_reader(model, [])([], images)
    assert np.asarray(found) == pytest.approx(np.asarray(expected), abs=1e-3)
    assert capsys.readouterr().err == ""


@only_tensorflow
def test_a_layer_that_xla_lacks_still_runs_and_says_so(as_on_a_gpu, capsys):
    images, layer = np.float32(random_pixels(2)), keras.layers.Resizing(6, 6, "bicubic")
    found = backend.compile_reader(layer, [])([], images)
    assert np.asarray(found) == pytest.approx(np.asarray(layer(images)))
    assert "ResizeBicubic" in capsys.readouterr().err


def test_an_empty_write_to_the_buffer_changes_nothing():
    method = linear.method_of(ExperienceReplay, long_term_size=6)
    examples = linear.examples([0, 1, 2])
    method.store(np.array([4, 0, 2]), examples)
    method.store(np.zeros(0, int), Examples(examples.pixels[:0], examples.labels[:0]))
    assert method.long_term.labels.tolist() == [1, 2, 0]
