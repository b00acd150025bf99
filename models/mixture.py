"""The growing mixture, which owns every weight of a run."""

from collections.abc import Collection, Mapping
from functools import cached_property
from typing import Any

import keras
from keras import KerasTensor

from lifelong_vae.data.errors import InputError
from lifelong_vae.data.randomness import generator
from lifelong_vae.models.classifying import ClassConditionalVae, Cvae, Gan, VaeWithClassifier
from lifelong_vae.models.component import Component
from lifelong_vae.models.network import Network
from lifelong_vae.models.networks import seeded
from lifelong_vae.models.translator import Translator

_FAMILIES: dict[str, type[Component]] = {
    "vae": Component,
    "vae_with_classifier": VaeWithClassifier,
    "class_conditional_vae": ClassConditionalVae,
    "cvae": Cvae,
    "gan": Gan,
    "translator": Translator,
}


class Mixture(keras.Model):
    """Holds the components, and companions such as a snapshot, to which no image is routed."""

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
            else self._fresh_part(name, place, companion is None)
            for name in self.network.parts
        }
        component = self._assembled(parts, place)
        if parent is not None:
            for name in parts.keys() & set(copied):
                parts[name].set_weights(parent.parts[name].get_weights())
            if component.fitted_prior and "prior" in copied and companion is None:
                component.fitted_prior.restart()
        if companion is None:
            self.components.append(component)
        else:
            self.dismiss(companion)
            self.companions[companion] = component
        return component

    @cached_property
    def widths(self) -> tuple[int, int]:
        """The input and output sizes of the classifier's last layer."""
        component = self.components[0] if self.components else Mixture(self.network).grow()
        inputs = (1, *self.network.image_shape), (1, 1, component.noise_width)
        outputs = component.features_and_logits(*map(KerasTensor, inputs))
        return outputs[0].shape[-1], outputs[1].shape[-1]

    def dismiss(self, companion: str) -> None:
        if companion in self.companions:
            self.companions.pop(companion)

    def _seeded(self, *purpose: str | int) -> Any:
        seed = int(generator(self.seed, "weights", *purpose).integers(2**31))
        return seeded(seed, self.network.precision)

    def _fresh_part(self, name: str, place: str | int, is_component: bool) -> keras.Layer:
        earlier = [model.parts[name] for model in self.components] if is_component else []
        with self._seeded(place, name):
            return self.network.part_after(name, earlier)

    def _assembled(self, parts: Mapping[str, keras.Layer], place: str | int) -> Component:
        family = _FAMILIES[self.network.family] if self.network.has_vae else VaeWithClassifier
        with self._seeded(place):  # A part may make its layers only as it is built.
            return family(self.network, parts, dtype="float32")

    def traced_contents(self) -> object:
        """What a compiled function may depend on. The weights are its inputs, and not constants."""
        return len(self.components), sorted(self.companions)

    def by_place(self) -> dict[Any, Component]:
        """The components by their indices, and then the companions by their names."""
        return {**dict[Any, Component](enumerate(self.components)), **self.companions}

    def place_of(self, model: Component) -> int | str:
        for place, candidate in self.by_place().items():
            if candidate is model:
                return place
        raise InputError(f"a component must be one of mixture.components, and not {model!r}")

    def inherits_trunks(self, model: Component) -> bool:
        """Whether an earlier component holds the same encoder trunk."""
        trunk = model.parts["encoder_trunk"]
        holders = (other for other in self.components if other.parts["encoder_trunk"] is trunk)
        return next(holders, model) is not model

    def distinct_parts(self) -> list[keras.Layer]:
        """Lists each part once, in an order that depends on the layout, and not on its history."""
        companions = [self.companions[name] for name in sorted(self.companions)]
        names = self.network.parts
        parts = [model.parts[name] for model in [*self.components, *companions] for name in names]
        return list({id(part): part for part in parts}.values())

    def layout(self) -> dict[str, Any]:
        """Which of the distinct parts each component and companion holds."""
        numbers = {id(part): number for number, part in enumerate(self.distinct_parts())}

        def held(component: Component) -> dict[str, int]:
            return {name: numbers[id(component.parts[name])] for name in self.network.parts}

        return {
            "components": [held(component) for component in self.components],
            "companions": {name: held(model) for name, model in self.companions.items()},
        }

    def lay_out(self, layout: Mapping[str, Any]) -> None:
        """Gives an empty mixture that layout, with fresh weights."""
        parts: dict[int, keras.Layer] = {}

        def assemble(held: dict[str, int], is_component: bool) -> Component:
            for name, number in held.items():
                if number not in parts:
                    parts[number] = self._fresh_part(name, number, is_component)
            named_parts = {name: parts[number] for name, number in held.items()}
            return self._assembled(named_parts, len(parts))

        for held in layout["components"]:
            self.components.append(assemble(held, True))
        for name, held in layout["companions"].items():
            self.companions[name] = assemble(held, False)
