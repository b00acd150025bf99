"""Measures of how alike two sets of images are, from a row of features for each image."""

import numpy as np
from scipy.special import rel_entr, softmax

_SPLITS = 10
_NEIGHBOURS = 3


def inception_score(logits: np.ndarray) -> float:
    """exp E KL(p(y|x) ‖ p(y)), averaged over ten splits. The rows must be in random order."""
    scores = []
    for split in np.array_split(logits, min(_SPLITS, len(logits))):
        probabilities = softmax(split.astype(np.float64), axis=1)
        divergences = rel_entr(probabilities, probabilities.mean(axis=0)).sum(axis=1)
        scores.append(np.exp(divergences.mean()))
    return float(np.mean(scores))


def frechet_distance(first: np.ndarray, second: np.ndarray) -> float:
    """‖μ₁ − μ₂‖² + tr(Σ₁ + Σ₂ − 2 √(Σ₁Σ₂)), between Gaussians fitted to two sets of rows."""
    (first_mean, first_root), (second_mean, second_root) = _gaussian(first), _gaussian(second)
    # These singular values are the roots of Σ₁Σ₂'s eigenvalues, and are real at any rank.
    shared = np.linalg.norm(first_root @ second_root.T, "nuc")
    traces = np.square(first_root).sum() + np.square(second_root).sum()
    return max(0.0, float(np.square(first_mean - second_mean).sum() + traces - 2 * shared))


def _gaussian(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean, and a matrix R such that RᵀR is the sample covariance, with few rows."""
    mean = rows.mean(axis=0, dtype=np.float64)
    root = np.linalg.qr(rows - mean, mode="r") if len(rows) > rows.shape[1] else rows - mean
    return mean, root / np.sqrt(max(1, len(rows) - 1))


def kernel_distance(first: np.ndarray, second: np.ndarray) -> float:
    """KID (Bińkowski et al., 2018): the unbiased squared MMD under the kernel (x·y / d + 1)³.

    Unlike FID, its expected value does not depend on the number of images. It can be negative.
    """

    def kernel(rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        return (rows.astype(np.float64) @ columns.T / rows.shape[1] + 1) ** 3

    def within(rows: np.ndarray) -> float:
        values = kernel(rows, rows)
        return (values.sum() - values.trace()) / (len(rows) * (len(rows) - 1))

    return float(within(first) + within(second) - 2 * kernel(first, second).mean())


def coverage(reference: np.ndarray, others: np.ndarray) -> float:
    """The share of `others` that are as near to some reference row as its third neighbour is.

    With real images as the reference this is precision, and with samples as the reference it is
    recall (Kynkäänniemi et al., 2019).
    """
    reference = reference.astype(np.float64)
    radii = np.sort(squared_distances(reference, reference))[:, : _NEIGHBOURS + 1][:, -1]
    return float((squared_distances(others.astype(np.float64), reference) <= radii).any(1).mean())


def squared_distances(rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    lengths = [np.einsum("ij,ij->i", side, side) for side in (rows, columns)]
    return (lengths[0][:, None] - 2 * rows @ columns.T + lengths[1]).clip(min=0)
