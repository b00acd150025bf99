"""A model in memory, and the two ways to get one from a run: `train` and `load`."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from math import prod
from numbers import Integral, Real
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import scipy
from numpy.typing import ArrayLike

from lifelong_vae.api.batches import pairs_in
from lifelong_vae.api.flags import as_flag_values, pop_options
from lifelong_vae.api.sources import named_sources
from lifelong_vae.building import plugins
from lifelong_vae.data.errors import InputError, warn
from lifelong_vae.data.labels import distinct_labels
from lifelong_vae.data.limits import check_fits
from lifelong_vae.data.randomness import generator
from lifelong_vae.data.readers.given import given_reading
from lifelong_vae.devices import startup
from lifelong_vae.evaluation.mixture_measures import component_weights
from lifelong_vae.experiments.options import Execution, Places
from lifelong_vae.lazy import Component, Mixture
from lifelong_vae.live import starting
from lifelong_vae.live.abilities import abilities_of
from lifelong_vae.runs import launch, provenance
from lifelong_vae.runs.continuation import finished_folder
from lifelong_vae.runs.stored_settings import stored_settings

if TYPE_CHECKING:
    from lifelong_vae.live.live_learner import LiveLearner
    from lifelong_vae.live.user_images import UserImages


def train(**flags: Any) -> Model:
    """Takes a training script's flags, and like it, resumes a run that has begun.

    `stream=` or `tasks=` is a source or a list of them. A source is a name or a path, images, a
    tuple of images and labels, or a dict with `x_train` and any of `y_train`, `x_test`, `y_test`.
    """
    plugins.load(flags.pop("plugin", None))
    if len(kinds := flags.keys() & {"stream", "tasks"}) != 1:
        raise InputError("train takes either stream= or tasks=")
    (kind,), parent = kinds, flags.get("continue_from", "")
    has_parent = parent and Path(parent).expanduser().exists()
    inputs = stored_settings(finished_folder(parent)).inputs if has_parent else None
    flags[kind], at_hand = named_sources(flags[kind], bool(parent), flags.get("inputs", inputs))
    flags = as_flag_values(flags)
    places, destination = pop_options(Places, flags), pop_options(launch.Destination, flags)
    script = launch.script_for(flags, [flags.get("method", "")])
    settings, run_dir = launch.settings_and_folder(
        script, flags, places, destination, at_hand=at_hand
    )
    if at_hand and settings.objective == "translation":
        raise InputError("to translate arrays, save them as a_train and b_train in an .npz file")
    launch.start_training(settings, places, run_dir, destination.overwrite, at_hand, destination)
    return load(run_dir, None, destination.jit_compile, destination.eager)


def load(
    run_dir: str | Path, plugin: Any = None, jit_compile: str = "auto", eager: bool = False
) -> Model:
    """Opens a finished run, or a folder from `Model.save`. It needs none of the data."""
    model, folder = (
        Model(plugin=plugin, jit_compile=jit_compile, eager=eager),
        finished_folder(run_dir),
    )
    settings = stored_settings(folder)
    if why := provenance.other_plugins(folder, settings):
        warn(why)
    startup.start(settings.deterministic, jit_compile, eager)
    from lifelong_vae.live import storage

    model._state = storage.opened(folder, settings)
    if folder.is_saved_model:
        model.metrics = model._live.config["live"]["metrics"] or {}
    else:
        model.run_dir, model.metrics = folder.path, json.loads(folder.metrics.read_bytes())
    return model


def _whole_number(value: Any, name: str, least: int = 0) -> int:
    if not isinstance(value, Integral) or value < least:
        raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}")
    return int(value)


class Model:
    """An untrained model in memory. It takes a training script's flags, such as `method="er"`.

    It learns a stream, or with `kind="tasks"` one task from each batch. Its settings are fitted
    to its first batch. Inputs are an array of images or of vectors, or a list of arrays, images or
    paths, and every call reads them in the same way.
    """

    def __init__(self, *, kind: str = "stream", plugin: Any = None, **flags: Any) -> None:
        plugins.load(plugin)
        flags = as_flag_values(flags)
        self._execution = pop_options(Execution, flags)
        self._kind, self._flags = kind, starting.checked_flags(kind, flags)
        self._state: LiveLearner | None = None
        self.run_dir: Path | None = None
        self.metrics: dict[str, Any] = {}
        """The run's scores. Both this and `run_dir` are emptied when the model learns more."""

    # Learning.

    def partial_fit(self, x: Any, y: ArrayLike | None = None) -> Self:
        """Learns all of one batch. A batch that is refused leaves the model as it was."""
        x = list(x) if isinstance(x, Iterator) else x
        live = self._state or starting.started(self._kind, self._flags, self._execution, x, y)
        images = live.images
        try:
            live.learn(x, y)
        finally:
            if live.images > images:
                self._state, self.run_dir, self.metrics = live, None, {}
                vars(self).pop("keras_model", None)
        return self

    def fit(self, batches: Any, y: None = None) -> Self:
        """Calls `partial_fit` on each item of an iterable, which is `x` or `(x, y)`."""
        if y is not None:
            raise InputError(
                "fit takes an iterable of batches; give one batch to partial_fit(x, y)"
            )
        for batch in pairs_in(batches):
            self.partial_fit(*batch)
        return self

    def learn(
        self,
        images: ArrayLike,
        labels: ArrayLike | None = None,
        *,
        run_dir: str | Path,
        **settings: Any,
    ) -> Model:
        """Trains a copy on one more task or more stream, as `--continue_from` does.

        About a fifth of the images are held out for the new run's scores. `settings` are flags.
        """
        self._require("route", "learn from arrays")
        live, read = self._live, self._live.read
        if live.settings.has_vectors:
            reading = given_reading(read(images)[:, 0, 0], labels, "vectors")
        else:
            pixels = [image for batch in read.at_their_sizes(images) for image in batch]
            # The new model must read later images as this one does.
            facts = {"levels": live.conventions.levels, "options": live.conventions.options}
            reading = replace(given_reading(pixels, labels, "images"), facts=facts)
        parent = self.run_dir or self._saved_within(Path(run_dir).expanduser())
        new = {"continue_from": parent, live.settings.sources_flag: reading}
        defaults = {"train_images": None, "test_images": None, **vars(self._execution)}
        return train(**{**defaults, **settings, **new}, run_dir=run_dir)

    def _saved_within(self, run_dir: Path) -> Path:
        """A run needs its parent in a folder. The name follows from the model's contents."""
        from lifelong_vae.live import storage

        arrays = storage.as_arrays(self._live)
        digest = hashlib.sha256(b"".join(array.tobytes() for array in arrays.values()))
        storage.save(arrays, parent := run_dir / f"parent-{digest.hexdigest()[:8]}")
        return parent

    # What it has learned.

    @property
    def mixture(self) -> Mixture:
        return self._live.predictor.mixture

    @property
    def components(self) -> int:
        return max(1, len(self._live.learner.mixture.components)) if self._state else 0

    @property
    def classes(self) -> list[float | str]:
        """The labels learned so far. If a stream's sources share a label, each has its source."""
        return distinct_labels(self._live.classes) if self._state else []

    @property
    def image_shape(self) -> tuple[int, ...]:
        """The shape of one input: (height, width, channels), or (width,) for vectors."""
        shape = self._live.read.shape
        return shape[2:] if self._live.settings.has_vectors else shape

    @property
    def settings(self) -> dict[str, Any]:
        """Every flag that is in effect, with those that the first batch decided."""
        return self._live.settings.in_effect

    @property
    def changes(self) -> list[dict[str, Any]]:
        """Each time that the method decided that the stream had changed, in order."""
        return list(map(dict, self._live.changes)) if self._state else []

    # Questions.

    def predict_proba(self, images: ArrayLike) -> np.ndarray:
        """Class probabilities, shaped (images, classes), in the order of `classes`."""
        self._require("predict_proba", "predict")
        scores = np.asarray(self._live.predictor.predict(self._read(images)), np.float64)
        return scipy.special.softmax(scores[:, : len(self._live.classes)], axis=1)

    def predict(self, images: ArrayLike) -> np.ndarray:
        """Each image's class, as one of `classes`."""
        outputs, classes = self.predict_proba(images).argmax(axis=1), self.classes
        mixed = len({isinstance(label, str) for label in classes}) > 1
        return np.array(classes, object if mixed else None)[outputs]

    def novelty(self, images: ArrayLike) -> np.ndarray:
        """A number for each input, which is larger for one less like all that was learned."""
        detector, live = self._detector, self._live
        inputs = live.read(images)
        if live.settings.has_vectors:
            inputs = live.backbone(inputs) + live.backbone.alarms(inputs)
        return detector.scores(inputs)

    def is_novel(self, images: ArrayLike, rate: float = 0.05) -> np.ndarray:
        """True for an input whose `novelty` exceeds that of all but this share of familiar ones."""
        if not (isinstance(rate, Real) and 0 < rate < 1):
            raise InputError(f"rate must be a share between 0 and 1, not {rate!r}")
        return self.novelty(images) > self._detector.threshold(rate)

    def route(self, images: ArrayLike) -> np.ndarray:
        """The component with the best ELBO for each image."""
        self._require("route")
        return self._read(images).routes()[0]

    def component_weights(self, images: ArrayLike) -> np.ndarray:
        """LIMix's soft weights (Eq. 28), shaped (images, components)."""
        self._require("component_weights", "weigh components")
        return component_weights(self._read(images).losses())

    def reconstruct(self, images: ArrayLike) -> np.ndarray:
        """Decodes each image's posterior mean, with its best component."""
        self._require("reconstruct")
        return self.decode(self.encode(images))

    def encode(self, images: ArrayLike, component: int | None = None) -> np.ndarray:
        """A row for each image: its posterior mean, and then any y that the decoder reads.

        Without a `component`, each image takes its best one, which a one-hot ending then names.
        """
        self._require("encode")
        inputs, components = self._read(images), self.mixture.components

        def codes_and_one_hot(batch: UserImages, encoder: Component) -> np.ndarray:
            one_hot = np.tile([other is encoder for other in components], (len(batch.pixels), 1))
            return np.column_stack([batch.codes(encoder), one_hot])

        if component is None and self.components > 1:
            return inputs.by_best_component(codes_and_one_hot)
        return inputs.codes(self._component(component or 0))

    def decode(self, codes: ArrayLike, component: int | None = None) -> np.ndarray:
        """The images of codes in the form that `encode` gives with the same `component`."""
        self._require("decode")
        marks = self.components if component is None and self.components > 1 else 0
        width = self.mixture.network.latent + self.mixture.network.label_inputs
        codes = np.asarray(codes)
        if codes.dtype.kind not in "fiu" or codes.shape[1:] != (width + marks,) or not len(codes):
            hint = f", or {width} with a component" if marks else ""
            raise InputError(f"codes need rows of {width + marks} numbers{hint}, not {codes.shape}")
        makers = codes[:, width:].argmax(axis=1) if marks else np.full(len(codes), component or 0)
        latents, network = codes[:, :width].astype(np.float32), self.mixture.network
        decode = self._live.predictor.inference.sized_for(len(codes)).decode
        pixels = np.empty((len(codes), *network.image_shape), network.pixel_dtype)
        for number in np.unique(makers).tolist():
            rows = makers == number
            pixels[rows] = network.as_pixels(decode(self._component(number), latents[rows]))
        return self._in_users_units(pixels)

    def score(self, images: ArrayLike) -> dict[str, np.ndarray]:
        """Each image's log-likelihoods under a density, or else its reconstruction's scores."""
        self._require("score")
        from lifelong_vae.live.user_images import ImagesToScore

        batch, live = self._read(images, ImagesToScore), self._live
        if live.settings.objective != "density":
            return batch.routed(batch.routes()[0], ImagesToScore.reconstruction_scores)
        weights, draws = live.predictor.mixture_weights(), live.settings.test_draws
        return batch.likelihood_scores(draws, weights, getattr(live.backbone, "log_jacobian", 0))

    def sample(
        self, count: int, component: int | None = None, seed: int = 0, label: Any = None
    ) -> np.ndarray:
        """Draws images from that component, or else from the whole mixture.

        `label` is one of `classes`, for a generator that was given labels.
        """
        self._require("sample")
        rng, count = generator(_whole_number(seed, "seed"), "sample"), _whole_number(count, "count")
        check_fits(4 * count * prod(self.image_shape), f"{count:,} samples", "ask for fewer")
        if component is not None:
            self._component(component)
        labels = None if label is None else np.full(count, self._class_to_draw(label, component))
        sampler = self._live.predictor.sampler
        sampler = replace(sampler, inference=sampler.inference.sized_for(count))
        return self._in_users_units(sampler.draw(count, rng, labels, component))

    def interpolate(self, a: ArrayLike, b: ArrayLike, steps: int = 10) -> np.ndarray:
        """`steps` images from the reconstruction of `a` to that of `b`.

        The one component that suits both best makes them all, so the path has no jump.
        """
        self._require("interpolate")
        steps = _whole_number(steps, "steps", least=2)
        check_fits(4 * steps * prod(self.image_shape), f"{steps:,} images", "ask for fewer steps")
        ends = self._read([self._one_input(a), self._one_input(b)])
        component = self.mixture.components[ends.routes()[1]]
        path = self._live.predictor.inference.interpolate(component, ends.codes(component), steps)
        return self._in_users_units(self.mixture.network.as_pixels(path))

    def translate(self, images: ArrayLike, component: int = 0) -> np.ndarray:
        """Translates the images with that component, from z = 0."""
        self._require("translate")
        inputs, translator = self._read(images), self._component(component)
        translations = inputs.translations(translator, inputs.pixels, draw=None)
        return self.mixture.network.as_pixels(translations)

    # Saving and exporting.

    def save(self, folder: str | Path) -> None:
        """Writes one file into that folder, whole or not at all. `load` opens it."""
        live = self._live
        from lifelong_vae.live import storage

        storage.save(storage.as_arrays(live, self.metrics), Path(folder).expanduser())

    def export(self, path: str | Path, format: str = "saved_model") -> None:
        """Writes a TensorFlow SavedModel, or with `format="onnx"` an ONNX file."""
        live = self._live
        from lifelong_vae.live.export import export

        export(live, Path(path).expanduser(), format)

    @cached_property
    def keras_model(self) -> Any:
        """A `keras.Model` from inputs shaped as `image_shape` to the main output."""
        live = self._live
        from lifelong_vae.live import storage
        from lifelong_vae.live.keras_model import LifelongModel

        model = LifelongModel(name=f"{live.settings.objective}_mixture")
        model.set_arrays(storage.as_arrays(live))
        return model

    # What those share.

    @property
    def _live(self) -> LiveLearner:
        if self._state is None:
            raise InputError("this model has learned nothing yet; call partial_fit or fit first")
        return self._state

    @property
    def _detector(self) -> Any:
        if (detector := self._live.detector) is None:
            self._require("route", "score novelty")
            from lifelong_vae.runs.novelty import NO_DETECTOR

            raise InputError(f"{self.run_dir or 'this model'} cannot score novelty: {NO_DETECTOR}")
        return detector

    def _require(self, ability: str, verb: str = "") -> None:
        live = self._live
        if ability not in abilities_of(live):
            what = f"{live.settings.method} for {live.settings.objective}"
            what += "" if live.learner.mixture.network.has_vae else ", with no VAE"
            what += ", behind a backbone" if live.settings.has_backbone else ""
            if ability == "sample" and live.settings.objective == "classification":
                what += ". docs/generation.md says how to train a generator"
            name = self.run_dir or "this model"
            raise InputError(f"{name} cannot {verb or ability}: it holds {what}")

    def _component(self, number: int) -> Component:
        if _whole_number(number, "component") >= self.components:
            raise InputError(f"component must be from 0 to {self.components - 1}, not {number}")
        return self.mixture.components[number]

    def _class_to_draw(self, label: Any, component: int | None) -> int:
        counts, classes = self._live.predictor.sampler.class_counts(), self.classes
        if np.ndim(label):
            raise InputError("label is one class; call sample once for each class")
        if not counts.any():
            needs = ', prior="flow" and conditional=True' * (not self._live.settings.conditional)
            raise InputError(
                f"{self.run_dir or 'this model'} cannot draw a chosen class, because its generator "
                f"was given no labels; train with labels{needs}"
            )
        is_known = counts.any(axis=0) if component is None else counts[component] > 0
        known = [name for name, drawable in zip(classes, is_known, strict=False) if drawable]
        if label not in known:
            whose = "the model" if component is None else f"component {component}"
            shown = ", ".join(map(repr, known[:20])) + (", …" if len(known) > 20 else "")
            raise InputError(
                f"label must be a class that {whose} has learned ({shown}), not {label!r}"
            )
        return classes.index(label)

    def _one_input(self, image: Any) -> Any:
        """Unwraps a batch of one, such as `images[:1]`."""
        is_batch = np.ndim(image) > len(self.image_shape)
        if is_batch and len(image) != 1:
            raise InputError(f"each end of a path is one input, and not a batch of {len(image)}")
        return image[0] if is_batch else image

    def _in_users_units(self, pixels: np.ndarray) -> np.ndarray:
        live = self._live
        return live.backbone.restored(pixels) if live.settings.has_vectors else pixels

    def _read(self, images: ArrayLike, kind: Any = None) -> UserImages:
        from lifelong_vae.live.user_images import UserImages

        features = self._live.features(self._live.read(images))
        inference = self._live.predictor.inference.sized_for(len(features))
        return (kind or UserImages)(self.mixture, inference, features, "arrays")
