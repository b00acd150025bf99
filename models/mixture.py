"""The growing mixture, which owns every weight of a run."""

from collections.abc import Collection
from dataclasses import asdict
from typing import Any

import keras
from keras import KerasTensor, ops

from data.randomness import generator
from models.classifiers import Classifying, Cvae, Gan, WithClassifier
from models.component import Component
from models.networks import Network
from models.part import Part
from models.translator import Translator

_KINDS: dict[str, type[Component]] = {
    "vae": Component,
    "beside": WithClassifier,
    "classifier": Classifying,
    "cvae": Cvae,
    "gan": Gan,
    "translator": Translator,
}


@keras.saving.register_keras_serializable(package="lifelong_vae")
class Mixture(keras.Model):
    """Components, and companions such as a student or a snapshot, to which nothing is routed."""

    def __init__(self, network: Network, seed: int = 0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.network = network
        self.seed = seed
        self.components: list[Component] = []
        self.companions: dict[str, Component] = {}
        # Letting Keras build the model would lock it against new components.
        self.built = True

    def grow(
        self,
        parent: Component | None = None,
        shared: Collection[str] = (),
        copied: Collection[str] = (),
        companion: str | None = None,
    ) -> Component:
        """Adds a component, or sets the companion of that name.

        Each part is shared with `parent`, copied from it, or else fresh.
        """
        place = companion or len(self.components)
        parts = {
            name: parent.parts[name]
            if parent is not None and name in shared
            else self._fresh_part(name, place)
            for name in self.network.parts
        }
        component = _KINDS[self.network.kind](self.network, parts)
        if parent is not None:
            for name in parts.keys() & set(copied):
                parts[name].set_weights(parent.parts[name].get_weights())
        if companion is None:
            self.components.append(component)
        else:
            self.dismiss(companion)
            self.companions[companion] = component
        return component

    def dismiss(self, companion: str) -> None:
        if companion in self.companions:
            self.companions.pop(companion)

    def _fresh_part(self, name: str, place: str | int) -> Part:
        seed = int(generator(self.seed, "weights", place, name).integers(2**31))
        return Part(self.network.blocks[name], seed, self.network.precision)

    def call(self, images: KerasTensor, noise: KerasTensor) -> KerasTensor:
        """Every component's loss on every image, shaped (images, components)."""
        return ops.stack([component(images, noise) for component in self.components], axis=1)

    def distinct_parts(self) -> list[Part]:
        """In an order that depends on the mixture's layout, and not on its history."""
        companions = [self.companions[name] for name in sorted(self.companions)]
        names = self.network.parts
        parts = [each.parts[name] for each in [*self.components, *companions] for name in names]
        return list({id(part): part for part in parts}.values())

    def get_config(self) -> dict[str, Any]:
        numbers = {id(part): number for number, part in enumerate(self.distinct_parts())}

        def layout(component: Component) -> dict[str, int]:
            return {name: numbers[id(component.parts[name])] for name in self.network.parts}

        return {
            "network": asdict(self.network),
            "seed": self.seed,
            "components": [layout(component) for component in self.components],
            "companions": {name: layout(each) for name, each in self.companions.items()},
        }

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> "Mixture":
        mixture = cls(Network.from_config(config["network"]), config["seed"])
        parts: dict[int, Part] = {}

        def assemble(layout: dict[str, int]) -> Component:
            for name, number in layout.items():
                if number not in parts:
                    parts[number] = mixture._fresh_part(name, number)
            held = {name: parts[number] for name, number in layout.items()}
            return _KINDS[mixture.network.kind](mixture.network, held)

        for layout in config["components"]:
            mixture.components.append(assemble(layout))
        for name, layout in config["companions"].items():
            mixture.companions[name] = assemble(layout)
        return mixture
