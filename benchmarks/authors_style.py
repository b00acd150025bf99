"""A Python loop that feeds NumPy batches to a compiled TensorFlow step, with Keras's Adam.

Run as a module, it takes so many steps of the density VAE, and selects and scores nothing.
"""

import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from benchmarks.workloads import BATCH, SCORED_AT_ONCE, WORKLOADS, Work, Workload
from lifelong_vae.devices import startup

startup.start()

import keras  # noqa: E402
import tensorflow as tf  # noqa: E402

from lifelong_vae.models.component import Component  # noqa: E402
from lifelong_vae.models.mixture import Mixture  # noqa: E402
from lifelong_vae.models.network import TRUNKS  # noqa: E402


def prepare(workload: Workload) -> Work:
    network, rng, pixels = workload.network, np.random.default_rng(0), workload.pixels()
    mixture = Mixture(network)
    first = mixture.grow()

    def batch(size: int) -> np.ndarray:
        images = network.from_pixels(pixels[rng.permutation(len(pixels))[:size]].astype(np.float32))
        if network.likelihood == "bernoulli":
            return (rng.random(images.shape, np.float32) < images).astype(np.float32)
        return images

    if workload.scoring:
        bound = tf.function(partial(_losses, first, workload), autograph=False)
        return lambda: len(bound(batch(SCORED_AT_ONCE)).numpy())

    learners = [mixture.grow(first, TRUNKS) for _ in range(2)] if workload.later_task else [first]
    teacher, *students = (_step(learner, workload) for learner in learners)
    sample = tf.function(partial(_decode, first), autograph=False)

    def work() -> int:
        images = batch(BATCH)
        teacher(images).numpy()
        for student in students:
            codes = rng.uniform(-1, 1, (workload.replayed, network.latent)).astype(np.float32)
            student(np.concatenate([sample(codes), images[len(codes) :]])).numpy()
        return 1

    return work


def _step(component: Component, workload: Workload) -> Callable[[np.ndarray], Any]:
    weights = component.trainable_weights_of(workload.trainable)
    adam = keras.optimizers.Adam(1e-4, 0.5)
    adam.build(weights)

    def step(images: tf.Tensor) -> tf.Tensor:
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(_losses(component, workload, images))
        adam.apply(tape.gradient(loss, weights), weights)
        return loss

    return tf.function(step, autograph=False)


def _decode(component: Component, codes: tf.Tensor) -> tf.Tensor:
    return component.parts["decoder_head"](component.parts["decoder_trunk"](codes))


def _losses(component: Component, workload: Workload, images: tf.Tensor) -> tf.Tensor:
    network, parts = workload.network, component.parts
    mean, spread = tf.split(parts["encoder_head"](parts["encoder_trunk"](images)), 2, -1)
    scale = tf.exp(spread) if network.spread == "exp" else tf.nn.softplus(spread)
    noise = tf.random.normal((workload.draws, *mean.shape))
    codes = mean + scale * noise
    outputs = _decode(component, tf.reshape(codes, (-1, network.latent)))
    outputs = tf.reshape(outputs, (workload.draws, mean.shape[0], -1))
    targets = tf.reshape(images, (mean.shape[0], -1))
    if network.likelihood == "bernoulli":
        error = tf.reduce_sum(tf.nn.softplus(outputs) - targets * outputs, -1)
    else:
        error = tf.reduce_sum((outputs - targets) ** 2, -1)
    if workload.scoring:
        log_ratio = tf.reduce_sum((noise**2 - codes**2) / 2 + tf.math.log(scale), -1)
        return np.log(workload.draws) - tf.reduce_logsumexp(log_ratio - error, 0)
    divergence = tf.reduce_sum((mean**2 + scale**2 - 1) / 2 - tf.math.log(scale), -1)
    return tf.reduce_mean(error, 0) + divergence


if __name__ == "__main__":
    take_step = prepare(WORKLOADS["density"])
    for _ in range(int(sys.argv[1])):
        take_step()
