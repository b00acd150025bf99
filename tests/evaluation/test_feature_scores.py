"""FID, the Inception Score, and the extractors behind them."""

import numpy as np
import pytest
import tensorflow as tf
from scipy.linalg import sqrtm

from lifelong_vae.evaluation import extractors
from lifelong_vae.evaluation.distances import frechet_distance, inception_score
from tests.toys import flat_pixels, random_pixels


def gaussian(mean, covariance, count=50):
    """Rows whose sample mean and covariance are exactly these."""
    rows = np.random.default_rng(0).standard_normal((count, len(mean)))
    white, _ = np.linalg.qr(rows - rows.mean(axis=0))
    return mean + np.sqrt(count - 1) * white @ np.linalg.cholesky(covariance).T


def test_fid_between_known_gaussians():
    # 3² + 4² from the means, and (1 − 2)² + (3 − 1)² from the deviations.
    first, second = gaussian([0, 0], np.diag([1, 9])), gaussian([3, 4], np.diag([4, 1]), 20)
    assert frechet_distance(first, second) == pytest.approx(30)


def test_fid_where_the_covariances_do_not_commute():
    # For 2×2, tr √M = √(tr M + 2 √det M). Σ₁Σ₂ has a trace of 10 and a determinant of 12.
    covariances = np.array([[2, 1], [1, 2]]), np.diag([1, 4])
    expected = 4 + 5 - 2 * np.sqrt(10 + 2 * np.sqrt(12))
    assert frechet_distance(*(gaussian([1, 1], each) for each in covariances)) == pytest.approx(
        expected
    )


def test_fid_against_the_usual_formula():
    first, second = np.random.default_rng(0).gamma(2, size=(2, 40, 6)) * np.arange(1, 7)
    a, b = np.cov(first.T), np.cov(second.T)
    expected = np.sum((first.mean(0) - second.mean(0)) ** 2) + np.trace(a + b - 2 * sqrtm(a @ b))
    assert frechet_distance(first, second) == pytest.approx(expected.real)


@pytest.mark.parametrize("images", [1, 2, 5, 300])
def test_any_number_of_images_gives_real_scores_and_a_set_is_at_0_from_itself(images):
    first, second = np.random.default_rng(0).standard_normal((2, images, 64), np.float32)
    assert frechet_distance(first, first) == pytest.approx(0, abs=1e-9)
    assert 0 < frechet_distance(first, second) < np.inf
    assert 1 - 1e-9 <= inception_score(first) <= 64


def test_the_inception_score_counts_the_classes_that_are_told_apart():
    assert inception_score(1000 * np.eye(5)[np.arange(40) % 4]) == pytest.approx(4)
    assert inception_score(np.tile([1.0, 2, 3], (40, 1))) == pytest.approx(1)


def save_model(folder, features, classes):
    """It has Inception's signature, and every output is the mean of the input."""

    class Means(tf.Module):
        @tf.function(input_signature=[tf.TensorSpec((None, None, None, 3))])
        def __call__(self, images):
            mean = tf.reduce_mean(images, (1, 2, 3), keepdims=True)
            logits = {"logits": mean[:, 0, 0] * tf.ones(classes)} if classes else {}
            return {"pool_3": mean * tf.ones(features), **logits}

    tf.saved_model.save(Means(), str(folder))


def test_a_saved_model_reads_pixels_from_minus_1_to_1(tmp_path):
    save_model(tmp_path, 4, 3)
    extractor = extractors.load_extractor(str(tmp_path), tmp_path, download=False)
    features, logits = extractor(flat_pixels([0, 255] * 20))
    assert (features.shape, logits.shape, extractor.is_inception) == ((40, 4), (40, 3), False)
    assert features[:, 0].tolist() == [-1, 1] * 20


def test_inception_is_known_by_its_widths(tmp_path):
    save_model(tmp_path / "inception", 2048, 1008)
    assert extractors.load_extractor("inception", tmp_path, download=False).is_inception


def test_the_random_network_is_seeded_and_says_what_it_is(tmp_path):
    first, second = (extractors.load_extractor("random", tmp_path, False) for _ in range(2))
    pixels = random_pixels(2, 12, 3)
    assert (
        first(pixels)[0].tolist() == second(pixels)[0].tolist() != first(pixels[::-1])[0].tolist()
    )
    assert ("random" in first.name, first.is_inception) == (True, False)
