"""Each shortcut gives what the plain way gives."""

import keras
import numpy as np
import pytest
from keras import ops
from scipy.special import expit

from lifelong_vae.data.examples import Examples
from lifelong_vae.methods.streams.er import ExperienceReplay
from lifelong_vae.methods.streams.ocm import Ocm
from lifelong_vae.methods.tasks.limix import Limix
from lifelong_vae.models import backend
from lifelong_vae.models.architectures import DensityVae, LimixVae
from lifelong_vae.models.inference import Inference
from lifelong_vae.models.likelihood import bernoulli
from lifelong_vae.models.mixture import Mixture
from lifelong_vae.models.network import TRUNKS
from lifelong_vae.models.networks import DenseBlock
from tests.methods import linear
from tests.toy_networks import Toy, dense_network
from tests.toys import learn, random_pixels, toy_method


def test_the_bernoulli_gradient_is_the_formula_s():
    logits = np.float32([[[0, -200, 200], [1, -2, 3]]] * 2)
    targets, weights = np.float32([[1, 1, 0], [0, 0.5, 1]]), np.float32([[1, 2], [3, 4]])
    gradients = backend.input_gradient(
        lambda each: weights * bernoulli(each, ops.array(targets)), ops.array(logits)
    )
    assert np.array(gradients) == pytest.approx(
        weights[..., None] * (expit(logits) - targets), 1e-5
    )


def test_components_share_a_compiled_function_but_not_their_weights(monkeypatch):
    compiled, compile_reader = [], backend.compile_reader
    monkeypatch.setattr(
        backend, "compile_reader", lambda *a: compiled.append(a) or compile_reader(*a)
    )
    mixture, inference = Mixture(dense_network()), Inference()
    first = mixture.grow()
    components = [mixture.grow(first, TRUNKS), first, mixture.grow()]
    images = np.float32(random_pixels(5) / 255)
    noise = first.host_noise(5, np.random.default_rng(0))
    for _ in range(2):
        for component in components:
            plain = np.array(component(images, noise))
            assert inference.losses(component, images, noise) == pytest.approx(plain, rel=1e-5)
        first.set_weights([2 * each for each in first.get_weights()])
    assert len(compiled) == 1


def test_a_frozen_trunk_s_cached_outputs_teach_what_the_trunk_would(monkeypatch):
    def later_task():
        recipe = Limix.Config(epochs=2, batch_size=8, gate_images=4, threshold=0)
        wide = type("Wide", (Toy,), {"encoder_trunk": lambda _: DenseBlock(64, "tanh")})
        limix = Limix(recipe, Mixture(wide(image_size=4)), Inference())
        learn(limix, random_pixels(16), train=False)
        limix.begin(task := Examples(random_pixels(20, seed=1)))
        (lesson,) = limix.lessons(task)
        return len(lesson.examples.columns), np.concatenate(list(lesson.chunks()))

    arrays, cached = later_task()
    monkeypatch.setattr("lifelong_vae.methods.tasks.task_method._LARGEST_CACHE", 0)
    fewer, plain = later_task()
    assert (arrays, fewer) == (2, 1)
    assert cached == pytest.approx(plain, rel=1e-5)


def test_scoring_leaves_the_weights_on_the_device(monkeypatch):
    component = Mixture(dense_network()).grow()
    monkeypatch.setattr(keras.Variable, "__array__", lambda *_, **__: pytest.fail("copied"))
    assert len(Inference().encode(component, random_pixels(5))) == 5


def test_bfloat16_rounds_the_layers_and_nothing_else():
    def lesson(precision):
        classifier = {"kind": "beside", "classifier_layers": "dense_100", "classes": 2}
        network = DensityVae(
            image_size=4, likelihood="bernoulli", precision=precision, **classifier
        )
        method = Ocm(Ocm.Config(steps_per_batch=5, draws=2), Mixture(network), Inference())
        method.begin(batch := Examples(random_pixels(64), np.arange(64, dtype=np.int32) % 2))
        losses = np.concatenate(list(method.lessons(batch)[0].chunks()))
        assert {weight.dtype for weight in method.mixture.weights} == {"float32"}
        return losses

    full, mixed = lesson("float32"), lesson("mixed_bfloat16")
    assert mixed == pytest.approx(full, rel=0.01)
    assert (mixed != full).all()
    assert (mixed[:, 0] != np.array(ops.cast(ops.cast(mixed[:, 0], "bfloat16"), "float32"))).all()


only_tensorflow = pytest.mark.skipif(
    keras.backend.backend() != "tensorflow", reason="JAX always uses XLA"
)


@only_tensorflow
def test_a_gpu_gets_xla_unless_it_must_repeat_its_results(monkeypatch):
    import tensorflow as tf

    from lifelong_vae.models.backend import with_tensorflow

    monkeypatch.setattr(tf.config, "get_visible_devices", lambda kind: [kind])
    assert not with_tensorflow.use_xla()  # The tests run with --deterministic.
    monkeypatch.setattr(with_tensorflow, "is_op_determinism_enabled", lambda: False)
    assert with_tensorflow.use_xla()


@only_tensorflow
class TestWithXlaAsOnAGpu:
    @pytest.fixture(autouse=True)
    def xla(self, monkeypatch):
        monkeypatch.setattr("lifelong_vae.models.backend.with_tensorflow.use_xla", lambda: True)

    def test_a_stream_method_learns(self):
        recipe = Ocm.Config(steps_per_batch=100, learning_rate=0.01, draws=2, bound="iwae")
        method, pixels = toy_method(Ocm, recipe, likelihood="bernoulli"), random_pixels(64) // 32
        learn(method, pixels)
        (component,), rng = method.mixture.components, np.random.default_rng(0)
        # An untrained decoder gives each of the 16 pixels an even chance.
        assert method.inference.log_likelihoods(
            component, 0 * pixels, 10, rng
        ).mean() > -8 * np.log(2)

    def test_an_online_method_replays_from_its_buffer(self, monkeypatch):
        monkeypatch.setattr("tensorflow.config.get_visible_devices", lambda kind: [kind])
        method = linear.method_of(
            ExperienceReplay, long_term_size=6, replay_size=4, steps_per_batch=1
        )
        old, new = linear.examples([0, 1, 0, 1]), linear.examples([2, 2, 2, 1], seed=1)
        learn(method, old.pixels, old.labels)
        before = linear.weights(method)
        learn(method, new.pixels, new.labels)
        expected = before - 0.5 * linear.cross_entropy_gradient(before, old + new)
        assert linear.weights(method) == pytest.approx(expected, abs=1e-5)

    def test_limix_and_its_student_learn_a_later_task(self):
        recipe = Limix.Config(epochs=1, batch_size=4, gate_images=4, threshold=0)
        method = Limix(
            recipe, Mixture(LimixVae(image_size=12, width=1 / 128, batch_norm=True)), Inference(4)
        )
        learn(method, random_pixels(4, 12, 3), train=False)
        method.begin(task := Examples(random_pixels(4, 12, 3, seed=1)))
        heads = [method.active, method.mixture.companions["student"]]
        before = [each.parts["decoder_head"].get_weights()[0] for each in heads]
        list(method.lessons(task)[0].chunks())
        for each, old in zip(heads, before, strict=True):
            moved = np.abs(each.parts["decoder_head"].get_weights()[0] - old)
            assert moved.max() == pytest.approx(recipe.learning_rate, rel=0.01)
