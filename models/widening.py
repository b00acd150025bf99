"""Gives a trained mixture's classifiers more outputs."""

from dataclasses import asdict, replace

import numpy as np

from models.mixture import Mixture


def with_classes(mixture: Mixture, classes: int) -> Mixture:
    """A copy. A new output starts as the mean of the old ones, so it never wins until trained."""
    network = mixture.network
    blocks = dict(network.blocks)
    for name in blocks.keys() & {"classifier_head", "known_classes"}:
        *hidden, last = blocks[name]
        blocks[name] = (*hidden, replace(last, units=classes))
    wider = asdict(replace(network, blocks=blocks, classes=classes))
    copy = Mixture.from_config(mixture.get_config() | {"network": wider})

    for old, new in zip(mixture.distinct_parts(), copy.distinct_parts(), strict=True):
        weights = new.get_weights()
        for trained, fresh in zip(old.weights, weights, strict=True):
            values = trained.numpy()
            if trained.trainable and values.shape[-1] < fresh.shape[-1]:
                fresh[...] = np.mean(values, axis=-1, keepdims=True)
            # Wherever a layer reads or gives the classes, they come last.
            fresh[tuple(map(slice, values.shape))] = values
        new.set_weights(weights)
    return copy
