"""Counts a run's parameters from its settings alone."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cache
from math import prod
from typing import Any

import keras
import numpy as np

from lifelong_vae.building.build import build, network_for
from lifelong_vae.data.examples import Examples
from lifelong_vae.methods.tasks.limix import Limix
from lifelong_vae.methods.tasks.with_replay import Lgm
from lifelong_vae.models.component import Component
from lifelong_vae.models.mixture import Mixture
from lifelong_vae.models.network import Network


@cache
def built_parameters(settings: Any, unlike_tasks: int) -> dict[str, int]:
    """Counts for the `whole` model and for each companion, after so many dissimilar tasks."""
    # A narrow copy shows which parts there are, without gigabytes of weights.
    method = build(replace(settings, width=1 / 64)).method
    network = method.network
    pixels = np.zeros((2, *network.image_shape), np.uint8)
    for task in range(unlike_tasks):
        if task and isinstance(method, Limix):
            method.add_component(method.active)
        else:
            method.begin(Examples(pixels, np.zeros(2, np.int32) if network.classes else None))
    sizes = _part_sizes(network_for(settings))

    def count(components: Iterable[Component]) -> int:
        names = {id(part): name for model in components for name, part in model.parts.items()}
        return sum(sizes[name] for name in names.values())

    companions = method.mixture.companions
    counted = companions.values() if isinstance(method, Limix | Lgm) else ()
    counts = {name: count([companion]) for name, companion in companions.items()}
    return {**counts, "whole": count([*method.mixture.components, *counted])}


@cache
def _part_sizes(network: Network) -> dict[str, int]:
    """The number of parameters in each part of one component."""
    with keras.StatelessScope(initialize_variables=False):  # The weights get only their shapes.
        parts = Mixture(network).grow().parts
    return {
        name: sum(prod(weight.shape) for weight in part.trainable_weights)
        for name, part in parts.items()
    }
