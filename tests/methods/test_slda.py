"""Streaming LDA, against the textbook's on all the images at once."""

import numpy as np
import pytest
from scipy.linalg import lapack
from scipy.stats import multivariate_normal

import lifelong_vae
from lifelong_vae.building.build import build
from lifelong_vae.building.resolve import resolve
from lifelong_vae.building.scripts import SCRIPTS
from lifelong_vae.data.errors import InputError
from lifelong_vae.engine.learner import Learner
from lifelong_vae.evaluation.cost import stored_bytes
from lifelong_vae.methods.streams.slda import packed_diagonal
from lifelong_vae.runs import checkpoint
from tests.toys import learn, random_pixels


def slda(side=3, method="slda", **flags):
    return build(resolve(SCRIPTS["stream"], method=method, image_size=side, **flags)).method


def logits(method, pixels):
    return np.asarray(method.predict(method.router(pixels)))


@pytest.mark.parametrize("side", [3, 4])
@pytest.mark.parametrize("batch", [1, 7, 60])
def test_any_batches_give_the_textbooks_classifier(side, batch):
    pixels, labels = random_pixels(60, side), np.repeat([2, 0, 5], [40, 15, 5])
    method, probes = slda(side, ridge=0.5), random_pixels(9, side, seed=1)
    for start in range(0, 60, batch):
        learn(method, pixels[start : start + batch], labels[start : start + batch])
        logits(method, probes)  # Asking along the way changes nothing.

    x, tried = (each.reshape(len(each), -1) / 255 for each in (pixels, probes))
    means = {label: x[labels == label].mean(axis=0) for label in (0, 2, 5)}
    covariance = sum(np.outer(a - means[c], a - means[c]) for a, c in zip(x, labels, strict=True))
    covariance /= 60
    inverse = np.linalg.inv(covariance + 0.5 * np.trace(covariance) / 60 * np.eye(side**2))
    expected = np.array([[-(a - m) @ inverse @ (a - m) / 2 for m in means.values()] for a in tried])
    found = logits(method, probes)
    assert found[:, [0, 2, 5]] - found[:, :1] == pytest.approx(expected - expected[:, :1], abs=1e-3)
    assert np.exp(np.delete(found, [0, 2, 5], axis=1)).max() == 0


@pytest.mark.parametrize(("directions", "batch"), [(9, 7), (2, 60)])
def test_srda_gives_each_class_a_gaussian(directions, batch):
    """With every direction kept, or with one batch, the incremental PCA is exact."""
    pixels, labels = random_pixels(60, 3), np.repeat([0, 1, 2], [40, 15, 5])
    method, probes = slda(method="srda", directions=directions), random_pixels(9, 3, seed=1)
    for start in range(0, 60, batch):
        learn(method, pixels[start : start + batch], labels[start : start + batch])

    x, expected = pixels.reshape(60, -1) / 255, []
    classes = [x[labels == label] for label in range(3)]
    shared = sum(len(each) * np.cov(each.T, bias=True) for each in classes) / 60
    shared += 0.04 * np.trace(shared) / 60 * np.eye(9)
    for each in classes:
        variances, axes = (a[..., -directions:] for a in np.linalg.eigh(np.cov(each.T, bias=True)))
        gaussian = multivariate_normal(each.mean(axis=0), shared + 0.3 * axes * variances @ axes.T)
        expected.append(gaussian.logpdf(probes.reshape(9, -1) / 255))
    found = logits(method, probes).T[:3]
    assert found - found[0] == pytest.approx(np.array(expected) - expected[0], abs=1e-3)


@pytest.mark.parametrize("side", range(1, 7))
def test_the_packed_diagonal(side):
    packed, _ = lapack.strttf(np.diag(np.arange(1, side + 1, dtype="f4")))
    assert packed[packed_diagonal(side)].tolist() == list(range(1, side + 1))


@pytest.mark.parametrize("name", ["slda", "srda"])
def test_one_image_of_each_class_is_enough(name):
    method, pixels = slda(method=name), random_pixels(3, 3)
    learn(method, pixels, np.arange(3))
    assert logits(method, pixels).argmax(axis=1).tolist() == [0, 1, 2]


def test_what_it_stores_does_not_grow():
    method, sizes = slda(), set()
    for seed in range(4):
        learn(method, random_pixels(20, 3, seed=seed), np.full(20, seed))
        sizes.add(stored_bytes(Learner(method)))
    # The last layer and a triangle in float32; the counts and the means in float64.
    assert sizes == {4 * (9 * 10 + 10 + 45) + 8 * (10 + 10 * 9)}


def test_a_covariance_that_cannot_fit_is_refused():
    with pytest.raises(InputError, match="covariance of 1,000,000 features"):
        learn(slda(1000), random_pixels(1, 1000), np.zeros(1, int))


@pytest.mark.parametrize(("budget", "directions"), [(400, 5), (700, 13), (5000, 16)])
def test_srda_keeps_as_many_directions_as_its_budget_holds(budget, directions):
    """An image has 9 bytes. The statistics take 1,540, and a direction of every class 360."""
    method = slda(method="srda", memory_budget=budget)
    learn(method, random_pixels(60, 3), np.arange(60) % 10)
    assert method.spreads.shape == (10, directions, 9)
    assert stored_bytes(Learner(method)) <= 9 * budget


def test_a_budget_sets_the_number_of_patches():
    """Two fifths of 15,360,000 bytes hold the triangle of 1,752 features, or of 97 patches."""
    flags = {"method": "srda", "stream": "split_cifar100", "backbone": "patches"}
    assert resolve(SCRIPTS["stream"], memory_budget=5000, **flags).patches == 97
    assert resolve(SCRIPTS["stream"], memory_budget=5000, patches=32, **flags).patches == 32
    assert resolve(SCRIPTS["stream"], memory_budget=10**6, **flags).patches == 640


def test_a_budget_too_small_for_the_statistics_is_refused():
    with pytest.raises(InputError, match="need 1,900 bytes, and --memory_budget=200 gives 1,800"):
        slda(method="srda", memory_budget=200, batch_size=10)


def test_new_classes_take_their_room_from_the_old_classes_directions(tmp_path):
    x = np.random.default_rng(0).normal(size=(400, 30)).astype(np.float32)
    model, kept = lifelong_vae.Model(inputs="vectors", memory_budget=300, batch_size=50), []
    for classes in (10, 40):
        model.partial_fit(x + 9 * (y := np.arange(400) % classes)[:, None], y)
        model.save(tmp_path / "model")
        before, model = model.predict(x), lifelong_vae.load(tmp_path / "model")
        assert np.array_equal(model.predict(x), before)
        state = checkpoint.load(next(tmp_path.rglob("*.npz")))["method"]
        kept.append(state["spreads"].shape[1])
        assert sum(state[name].nbytes for name in ("spreads", "means", "scatter")) < 300 * 30 * 4
    assert kept[0] > kept[1] >= 1
