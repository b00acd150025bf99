"""The networks whose features make FID and KID, and whose logits make the Inception Score."""

import hashlib
import importlib.util
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from math import ceil
from pathlib import Path
from typing import Any

import keras
import numpy as np

from lifelong_vae.data import cache
from lifelong_vae.data.errors import InputError, warn
from lifelong_vae.data.named import inception
from lifelong_vae.data.tasks import Task
from lifelong_vae.experiments.options import Places
from lifelong_vae.models import backend
from lifelong_vae.models.networks import ConvBlock, DenseBlock, Stack, seeded

_INCEPTION_WIDTHS = ((2048, 1008), (2048, 0))
"""The features and the logits of the 2015 network, which some copies lack."""
_BATCH_SIZE = 16
_MOST_KNOWN = 20_000

Forward = Callable[[np.ndarray], Any]
"""Maps colour images of any size, as floats from 0 to 255, to their features and any logits."""


class Extractor:
    def __init__(self, name: str, forward: Forward, is_saved_model: bool = False) -> None:
        self.name, self._forward = name, forward
        self._known: dict[bytes, tuple[np.ndarray, np.ndarray]] = {}
        """The latest images' outputs, by their hashes. A frozen component repeats its samples."""
        features, logits = self(np.arange(32 * 32 * 3).astype(np.uint8).reshape(1, 32, 32, 3))
        self._fingerprint = _digest(features)
        self.features = features.shape[1]
        self.is_inception = is_saved_model and (self.features, logits.shape[1]) in _INCEPTION_WIDTHS
        """Whether it has the 2015 network's signature and widths, as the paper's scores need."""

    def __call__(self, pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Returns each image's features and its logits, of which there may be none."""
        keys = list(map(_digest, pixels))
        if len(self._known) > _MOST_KNOWN:
            self._known.clear()
        if new := {key: row for row, key in enumerate(keys) if key not in self._known}:
            outputs = zip(*self._outputs(pixels[list(new.values())]), strict=True)
            self._known.update(zip(new, outputs, strict=True))
        features, logits = map(np.stack, zip(*map(self._known.__getitem__, keys), strict=True))
        return features, logits

    def of_real(self, pixels: np.ndarray) -> np.ndarray:
        """The features of test or training images. They are kept on disk for other runs."""

        def compute() -> cache.NamedArrays:
            return dict(zip(("features", "logits"), self(pixels), strict=True))

        kept = cache.load_or_compute((self._fingerprint, _digest(pixels)), (), compute)
        outputs = zip(kept["features"], kept["logits"], strict=True)
        self._known.update(zip(map(_digest, pixels), outputs, strict=True))
        return kept["features"]

    def _outputs(self, pixels: np.ndarray) -> list[np.ndarray]:
        colour = np.broadcast_to(pixels, (*pixels.shape[:3], 3))
        # The last batch is filled up, since each new size would be compiled again.
        batches = np.resize(np.arange(len(colour)), (ceil(len(colour) / _BATCH_SIZE), _BATCH_SIZE))
        by_batch = (self._forward(colour[rows].astype(np.float32)) for rows in batches)
        joined = map(np.concatenate, zip(*by_batch, strict=True))
        outputs = [side.reshape(batches.size, side[0].size)[: len(pixels)] for side in joined]
        if not all(np.isfinite(side).all() for side in outputs):
            raise InputError("its outputs are not finite")
        return outputs


def _digest(array: np.ndarray) -> bytes:
    return hashlib.sha256(str(array.shape).encode() + array.tobytes()).digest()


def extractor_for(settings: Any, sources: Sequence[Task], places: Places) -> Extractor | None:
    """A run loads its extractor before training, so that any trouble with it shows early."""
    if not settings.uses_extractor:
        return None
    if sum(len(source.test.pixels) for source in sources) < 2:
        warn("one test image has no covariance, so there will be no FID")
        return None
    extractor = None
    with warning_on_failure(settings.extractor):
        extractor = load_extractor(settings.extractor, places.data_dir, places.download)
    if extractor and settings.objective == "generation":
        images = sum(len(source.test.pixels) for source in sources[: settings.extracted_sources])
        if images <= extractor.features:
            warn(
                f"{images} test images are too few for the covariance of {extractor.features} "
                "features, so compare an FID only with others on as many images"
            )
    return extractor


@contextmanager
def warning_on_failure(name: str) -> Iterator[None]:
    """An extractor that fails costs the run only the scores that need it."""
    try:
        yield
    except Exception as error:  # Hubs and model loaders raise errors of any type.
        cause = str(error).strip().partition("\n")[0] or type(error).__name__
        warn(
            f"FID and the like will not be measured, as the extractor {name} cannot be used: "
            f"{cause}. evaluate.py can add them later"
        )


def load_extractor(name: str, data_dir: Path, download: bool) -> Extractor:
    """The name is `inception`, `random`, `hf://OWNER/MODEL`, or the folder of a SavedModel."""
    if name == "random":
        return Extractor("a seeded random network", _random_network())
    if name.startswith("hf://"):
        return Extractor(name, _from_hub(name))
    folder = inception(data_dir, download) if name == "inception" else Path(name).expanduser()
    return Extractor(name, _saved_model(folder), is_saved_model=True)


def _saved_model(folder: Path) -> Forward:
    """The model takes pixels in [−1, 1], and resizes them itself."""
    if not (folder / "saved_model.pb").exists():
        others = "inception, random, none and hf://OWNER/MODEL"
        raise InputError(f"{folder} has no saved_model.pb; the other choices are {others}")
    import tensorflow as tf

    model = tf.saved_model.load(str(folder))

    def forward(images: np.ndarray) -> Any:
        outputs = model(tf.constant(images / 127.5 - 1))
        return outputs["pool_3"], outputs.get("logits", np.zeros((len(images), 0), np.float32))

    return forward


def _from_hub(name: str) -> Forward:
    """The features are what the classifier's last layer reads."""
    if not importlib.util.find_spec("keras_hub"):
        raise InputError("it needs keras-hub: pip install -r requirements-hub.txt")
    import keras_hub

    classifier = keras_hub.models.ImageClassifier.from_preset(name, activation=None)
    model = keras.Model(classifier.input, [classifier.output_dense.input, classifier.output])
    compiled = backend.compile_reader(model, model.variables)
    weights = [variable.value for variable in model.variables]
    return lambda images: compiled(weights, classifier.preprocessor.image_converter(images))


def _random_network() -> Forward:
    with seeded(0):
        convolutions = [ConvBlock(16, "relu", stride=2) for _ in range(2)]
        body = Stack([*convolutions, keras.layers.GlobalAveragePooling2D()])
    with seeded(1):
        top = DenseBlock(10, initializer="glorot")
    # Its weights fit images of any size.
    body.build((None, 32, 32, 3))
    top.build((None, 16))
    return lambda images: (features := body(images - 127.5), top(features))
