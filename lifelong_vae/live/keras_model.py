"""A model as a `keras.Model` that saves and reloads.

This module is imported along with Keras, to register its class. It therefore imports the rest of
the package only when that is needed.
"""

import io
from typing import Any

import keras
import numpy as np


@keras.saving.register_keras_serializable("lifelong_vae")
class LifelongModel(keras.Model):
    """A copy of a `Model` as it was, from its inputs to its main output.

    Its layers are its components' networks. Its file holds all that `Model.save` writes,
    because a method's prediction may read its memory.
    """

    def set_arrays(self, arrays: Any) -> None:
        from lifelong_vae.live import storage
        from lifelong_vae.live.on_tensors import TensorModel

        self._model = TensorModel(storage.from_arrays(arrays))
        live, parts = self._model.live, {}
        if live.settings.has_backbone:
            live.backbone.layer.name = "backbone"
            live.backbone.layer(keras.KerasTensor((None, *live.read.shape)))  # Notes its shape.
            parts[id(live.backbone.layer)] = live.backbone.layer
        for number, component in enumerate(live.predictor.mixture.components):
            for name, part in component.parts.items():
                if part.weights and part is not component.fitted_prior:
                    part.name = f"shared_{name}" if id(part) in parts else f"{name}_{number}"
                    parts[id(part)] = part
        self.parts = list(parts.values())
        # A shared part is named for its kind alone, so a second one of that kind needs a number.
        for number, part in enumerate(self.parts):
            if any(part.name == earlier.name for earlier in self.parts[:number]):
                part.name = f"{part.name}_{number}"
        self.state = list(live.predictor.engine.state.variables.values())
        self.built = True

    def call(self, inputs: Any) -> Any:
        return getattr(self._model, self._model.names[0])(inputs)

    def compute_output_shape(self, input_shape: Any) -> tuple[Any, ...]:
        outputs = self.call(keras.ops.zeros((1, *self._model.input_shape)))
        return input_shape[0], *outputs.shape[1:]

    def get_build_config(self) -> None:
        return None

    def save_own_variables(self, store: Any) -> None:
        from lifelong_vae.live import storage

        np.savez(file := io.BytesIO(), allow_pickle=False, **storage.as_arrays(self._model.live))
        store["model"] = np.frombuffer(file.getbuffer(), np.uint8)

    def load_own_variables(self, store: Any) -> None:
        from lifelong_vae.devices import startup

        if not self.built:
            startup.start()
            self.set_arrays(np.load(io.BytesIO(np.asarray(store["model"]).tobytes())))
