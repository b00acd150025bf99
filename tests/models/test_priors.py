"""The fitted Gaussian and the flow, against NumPy and against values worked out on paper."""

from itertools import pairwise, product

import numpy as np
import pytest
from keras import ops
from scipy.special import logsumexp
from scipy.stats import multivariate_normal

from lifelong_vae.building.build import build
from lifelong_vae.data.examples import Examples
from lifelong_vae.engine import loop
from lifelong_vae.engine.learner import Stage
from lifelong_vae.models import backend
from lifelong_vae.models.architectures import GreyGridVae, GridVae
from lifelong_vae.models.inference import Inference
from lifelong_vae.models.mixture import Mixture
from lifelong_vae.models.network import VAE, Network
from lifelong_vae.models.priors.correction import Correction
from lifelong_vae.models.priors.flow import Flow
from lifelong_vae.models.priors.frequencies import Frequencies
from lifelong_vae.models.priors.gaussian import FittedGaussian
from tests.toy_runs import toy
from tests.toys import parts_of, random_pixels, weights_of

RNG = np.random.default_rng
KEY = backend.key(RNG(0))
COVARIANCE = np.array([[4.0, 1.2], [1.2, 1.0]])


class TwoLatents(Network):
    channels, latent = 1, 2


def fitted(codes, labels=None, kind=FittedGaussian, network=None, weights=None):
    classes = 0 if labels is None else labels.max() + 1
    prior = kind(network or TwoLatents(image_size=2, classes=classes, flow_width=4))
    if labels is not None:
        prior.count(labels)
    weights = np.ones(len(codes)) if weights is None else weights
    prior.update(ops.array(codes, "float32"), labels, ops.array(weights, "float32"), KEY)
    prior.refit()
    return prior


def floats(values):
    return ops.array(values, "float32")


def test_the_gaussian_has_the_codes_mean_and_covariance():
    codes = RNG(0).multivariate_normal([3, -1], COVARIANCE, 500)
    expected = multivariate_normal(codes.mean(axis=0), np.cov(codes.T, bias=True))
    prior = fitted(codes)
    assert np.asarray(prior.log_prob(floats(codes))) == pytest.approx(expected.logpdf(codes), 1e-3)
    root = np.asarray(prior.sample(floats(np.eye(2)), floats([0.3, 0.9]))) - expected.mean
    assert root.T @ root == pytest.approx(expected.cov, 1e-3)


def test_an_unfitted_gaussian_is_the_standard_normal():
    prior = FittedGaussian(TwoLatents(image_size=2, classes=3))
    prior.refit()
    assert float(prior.log_prob(floats([[1, 2]]))[0]) == pytest.approx(-2.5 - np.log(2 * np.pi))


def test_a_row_of_padding_is_not_fitted():
    prior = fitted(np.array([[1, 0], [3, 2], [50, 50]]), weights=[1, 1, 0])
    assert np.asarray(prior.sample(floats([[0, 0]]), floats([0.5]))) == pytest.approx(
        np.array([[2, 1]])
    )


def test_classes_have_shrunken_means_a_shared_covariance_and_their_own_shares():
    labels = np.repeat([0, 1], [24, 8])
    codes = RNG(0).multivariate_normal([0, 0], COVARIANCE, 32) + 6 * labels[:, None]
    overall = codes.mean(axis=0)
    # 24 / (24 + 8) and 8 / (8 + 8).
    means = [
        overall + share * (codes[labels == k].mean(0) - overall)
        for k, share in ((0, 0.75), (1, 0.5))
    ]
    offsets = codes - np.array(means)[labels]
    parts = [multivariate_normal(mean, offsets.T @ offsets / 32).logpdf(codes) for mean in means]
    prior = fitted(codes, labels)
    expected = logsumexp(parts, axis=0, b=[[0.75], [0.25]])
    assert np.asarray(prior.log_prob(floats(codes))) == pytest.approx(expected, 1e-3)
    centres = prior.sample(floats(np.zeros((2, 2))), floats([0.74, 0.76]))
    assert np.asarray(centres) == pytest.approx(np.array(means), 1e-4)
    chosen = prior.sample(floats(np.zeros((1, 2))), floats([0.1]), ops.array([1]))
    assert np.asarray(chosen)[0] == pytest.approx(means[1], 1e-4)


def test_a_large_grid_s_transform_is_orthonormal_and_puts_smooth_changes_first():
    frequencies = Frequencies((16, 16, 6))
    codes = RNG(0).standard_normal((3, 1536)).astype("f4")
    coefficients = np.asarray(frequencies.of(floats(codes)))
    assert frequencies.coarse == 11 * 11 * 6
    assert coefficients @ coefficients.T == pytest.approx(codes @ codes.T, abs=0.02)
    assert np.asarray(frequencies.to_codes(floats(coefficients))) == pytest.approx(codes, abs=1e-4)
    flat = np.asarray(frequencies.of(floats(np.ones((1, 1536)))))[0]
    assert flat == pytest.approx([16] * 6 + [0] * 1530, abs=1e-4)


def test_a_large_grid_keeps_each_fine_frequency_s_variance():
    checks = np.indices((16, 16, 6))[:2].sum(axis=0).ravel() % 2 - 0.5
    codes = RNG(0).standard_normal((2000, 1536)) + 6 * RNG(1).standard_normal((2000, 1)) * checks
    prior = fitted(codes, network=GridVae(image_size=64))
    coefficients = np.asarray(prior.frequencies.of(floats(codes)))
    assert prior.variances.numpy()[726:] == pytest.approx(coefficients.var(axis=0)[726:], 1e-3)
    assert prior.variances.numpy()[-1] > 100


def test_the_gaussian_s_velocity():
    # With m = 1, λ = 2 at a scale of 2, and t = ½:
    # v = 1 + (x − ½)(2 − ½) / (1 + ¼), which is 4 at x = 3.
    prior = Flow(TwoLatents(image_size=2, flow_width=4))
    prior.class_weights.assign([1.0])
    prior.class_sums.assign([[1.0, 0.0]])
    prior.variances.assign([2.0, 1.0])
    velocity = prior.velocity(floats([[3, 0]]), floats([[0.5]]), floats([[1, np.log(2)]]))
    assert float(velocity[0, 0]) == pytest.approx(4, 1e-4)


def test_an_untrained_flow_draws_from_its_gaussian_and_can_be_inverted():
    codes, noise = RNG(0).multivariate_normal([3, -1], COVARIANCE, 64), floats([[1, -2], [0, 1]])
    flow, conditions = fitted(codes, kind=Flow), floats([[1, 0]] * 2)
    drawn = flow.from_noise(noise, conditions)
    exact = FittedGaussian.from_noise(flow, noise, conditions[:, :1])
    assert np.asarray(drawn) == pytest.approx(np.asarray(exact), abs=0.06)
    assert np.asarray(flow.to_noise(drawn, conditions)) == pytest.approx(
        np.asarray(noise), abs=0.06
    )


def test_the_stochastic_sampler_has_the_variance_that_its_recursion_gives():
    flow, noise = Flow(TwoLatents(image_size=2, flow_width=4)), RNG(0).standard_normal((4000, 2))
    flow.variances.assign([4.0, 0.25])
    drawn = flow.generate(floats(noise), floats([[1, 0]] * 4000), KEY)
    target, variance = np.array([4, 0.25]), 1.17**2
    for now, later in pairwise(np.linspace(0, 1, 33)):
        renewed, total = min(1, 7 / 32 / (1 - now)), now**2 * target + (1 - now) ** 2
        gain = (later * now * target + (1 - later) * (1 - renewed) ** 0.5 * (1 - now)) / total
        variance = gain**2 * variance + (1 - later) ** 2 * renewed * 1.17**2
    assert np.std(drawn, axis=0) == pytest.approx(variance**0.5, rel=0.04)


def test_a_vivid_code_counts_for_less_in_the_flow_s_covariance():
    # Under N(0, I) the scales are 1, 1 and 25, so the weights are 25 : 25 : 1.
    flow = fitted(np.array([[1, 1], [-1, -1], [5, 5]]), kind=Flow)
    assert np.asarray(flow.mean(ops.ones((1, 1)))) == pytest.approx(np.full((1, 2), 5 / 51))
    assert flow.scale_moments.numpy() == pytest.approx([3, np.log(25), np.log(25) ** 2])


def test_a_path_keeps_its_ends_and_the_length_of_their_noise():
    prior = FittedGaussian(TwoLatents(image_size=2))
    path = np.asarray(prior.interpolate(floats([[2, 0], [0, 2]]), floats([0, 0.5, 1])))
    assert path == pytest.approx(np.array([[2, 0], [2**0.5, 2**0.5], [0, 2]]), abs=1e-5)


@pytest.mark.parametrize("side", [1, 7, 17, 32])
def test_patches_hold_neighbours_and_join_again(side):
    network = Correction((side, side, 2), 1, 4)
    codes = np.arange(2 * side * side * 2, dtype="f4").reshape(2, -1)
    rows = np.asarray(network._cut(floats(codes)))
    corner = codes[0].reshape(side, side, 2)[: network.patch, : network.patch]
    assert (network.side <= 16, rows[0].tolist()) == (True, corner.ravel().tolist())
    assert np.asarray(network._joined(floats(rows))).tolist() == codes.tolist()


def test_the_likelihood_under_a_fitted_prior_is_a_bound_on_a_density():
    """The probabilities of all 16 binary images of 2×2 pixels sum to 1, or to slightly less."""
    network = TwoLatents(image_size=2, likelihood="bernoulli", prior="fitted")
    component, inference = Mixture(network).grow(), Inference()
    images = 255 * np.array(list(product([0, 1], repeat=4)), "u1").reshape(16, 2, 2, 1)
    before = inference.log_likelihoods(component, images, 20_000, RNG(0))
    codes = RNG(0).multivariate_normal([0.4, -0.3], COVARIANCE / 40, 500)
    component.fitted_prior.update(floats(codes), None, ops.ones(500), KEY)
    component.fitted_prior.refit()
    after = inference.log_likelihoods(component, images, 20_000, RNG(0))
    assert np.abs(after - before).max() > 0.2
    assert np.exp(after).sum() == pytest.approx(1, abs=0.03)


def trained(prior, **flags):
    settings = toy("tasks reconstruction", "finetune", prior=prior, flow_width=4, **flags)
    learner = build(settings)
    learner.learn(Stage(Examples(random_pixels(40, 12))))
    return learner.mixture.components[0]


def test_a_fitted_prior_leaves_the_vae_s_training_as_it_was():
    plain, with_flow = parts_of(trained("gaussian")), parts_of(trained("flow"))
    assert plain == {name: with_flow[name] for name in plain}


def test_the_refits_do_not_depend_on_the_chunks(monkeypatch):
    usual = trained("flow", epochs=15)
    monkeypatch.setattr(loop, "CHUNK_SECONDS", 0)
    assert weights_of(usual) == weights_of(trained("flow", epochs=15))
    assert (usual.fitted_prior.steps.numpy(), usual.fitted_prior.steps_until_refit) == (75, 53)


def test_an_average_copies_the_statistics_and_a_new_component_forgets_the_classes():
    mixture = Mixture(GreyGridVae(image_size=8, width=0.1, prior="flow", classes=2, flow_width=4))
    average, trainee = mixture.grow(), mixture.grow()
    trainee.count_arrivals(np.array([1, 1, -1]))
    trainee.fitted_prior.correction.of_class.assign(np.ones((3, 4), "f4"))
    average.update_ema(trainee, 0.25)
    assert average.fitted_prior.class_counts.numpy().tolist() == [1, 0, 2]
    assert average.fitted_prior.correction.of_class.numpy()[0, 0] == 0.25
    assert mixture.grow(trainee, copied=VAE).class_counts().tolist() == [0, 0]
    assert mixture.grow(trainee, copied=VAE, companion="snapshot").class_counts().tolist() == [0, 2]
