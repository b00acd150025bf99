"""A learner with all that a script would have worked out from the whole data set in advance.

That is the classes, the backbone's statistics and the novelty detector. Here they all follow the
stream, whose length is not known.
"""

from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from lifelong_vae.building.build import build, network_for
from lifelong_vae.data.errors import InputError
from lifelong_vae.data.examples import Examples
from lifelong_vae.data.labels import ARRAYS, NO_LABEL, Class, distinct_labels, number_arriving
from lifelong_vae.data.readers.given import given_labels
from lifelong_vae.engine.learner import Learner, Stage
from lifelong_vae.engine.records import Record
from lifelong_vae.live.inputs import Conventions, InputReader
from lifelong_vae.live.warm_up import WarmUp
from lifelong_vae.methods.streams.online import OnlineMethod
from lifelong_vae.models.backbones.backbone import FIRST_IMAGES
from lifelong_vae.models.mixture import Mixture
from lifelong_vae.models.novelty.detector import NoveltyDetector
from lifelong_vae.models.routing import spread
from lifelong_vae.runs import checkpoint

_FEWEST_AFTER_WIDENING = 16
_FEWEST_TO_JOIN = 5
"""From so many batches in one call, an online method takes them in one compiled call."""
_ONLINE_SAMPLE, _ONLINE_SHARE = 256, 1 / 8
"""An online step is quicker than describing its images, so after the first so many, the novelty
detector sees only this share."""


@dataclass
class LiveLearner:
    settings: Any
    config: dict[str, Any]
    """What a run's `config.json` holds."""
    conventions: Conventions
    backbone: Any
    detector: NoveltyDetector | None
    learner: Any = None
    """None until the first batch."""
    classes: list[Class] = field(default_factory=list)
    warm_up: WarmUp | None = None
    images: int = 0
    live_tasks: int = 0
    changes: list[Record] = field(default_factory=list)
    _unfinished: Stage | None = None

    @cached_property
    def read(self) -> InputReader:
        network = self.learner.mixture.network if self.learner else network_for(self.settings)
        shape = (self.backbone or network).image_shape
        return InputReader(self.settings, shape, self.conventions, self.backbone)

    @property
    def learns_tasks(self) -> bool:
        return self.settings.kind != "stream" or self.settings.needs_boundaries

    def learn(self, x: Any, y: Any) -> None:
        """All that can refuse the batch comes first, so a refusal changes nothing."""
        batch, classes = self._examples(x, y)
        self.finish_interrupted()
        self.learner = self._learner_for(len(classes))
        if classes is not self.classes:
            self.classes = classes
            vars(self).pop("_outputs", None)
        vars(self).pop("predictor", None)

        first_image, self.images = self.images, self.images + len(batch)
        if self.backbone and (afresh := self._fit_backbone(batch)):
            batch, first_image = afresh, self.images - len(afresh)
        features = self._features(batch)
        self._describe((features if self.settings.has_vectors else batch).pixels, first_image)
        self.live_tasks += self.learns_tasks
        for stage in self._stages(features):
            first_image += len(stage.examples)
            self._unfinished = stage
            self.finish_interrupted(first_image)

    def finish_interrupted(self, images: int | None = None) -> None:
        """Learns the rest of the current stage, which Ctrl-C may have left half done."""
        if self._unfinished is None:
            return
        self.learner.learn(self._unfinished)
        self._unfinished, history = None, self.learner.progress.history
        self.changes += changes_in(history, lambda _: images or self.images)
        history.clear()

    def _examples(self, x: Any, y: Any) -> tuple[Examples, list[Class]]:
        pixels, objective = self.read(x), self.settings.objective
        if y is None and objective in ("classification", "translation"):
            raise InputError(f"this model learns {objective}, so each batch needs its y")
        if objective == "translation":
            if len(targets := self.read(y)) != len(pixels):
                raise InputError(f"x has {len(pixels)} images, but y has {len(targets)}")
            return Examples(targets, pixels), self.classes
        labels = None if y is None else given_labels(y, len(pixels))
        are_optional = objective != "classification"
        if are_optional and not self.settings.conditional:
            return Examples(pixels), self.classes
        if labels is None:
            return Examples(pixels, np.full(len(pixels), NO_LABEL, np.int32)), self.classes
        task = self.learner.method.stage if self.learner else 0
        head = f"{ARRAYS} {task + 1}" if getattr(self.settings, "has_heads", False) else None
        if not head and labels.ndim == 1:
            outputs = list(map(self._outputs.get, labels.tolist()))
            if None not in outputs:
                return Examples(pixels, np.array(outputs, np.int32)), self.classes
        is_stream = self.settings.kind == "stream"
        numbers, classes = number_arriving(labels, self.classes, is_stream, head, are_optional)
        return Examples(pixels, numbers), classes

    @cached_property
    def _outputs(self) -> dict[Any, int]:
        """The output of each label that `predict` can give."""
        return {label: number for number, label in enumerate(distinct_labels(self.classes))}

    def _learner_for(self, classes: int) -> Learner:
        """The learner, with at least so many outputs, and with no steps that need a length."""
        if self.settings.kind == "stream" and self.settings.min_updates:
            settings = replace(self.settings, min_updates=0)
        elif self.learner and classes <= self.learner.mixture.network.classes:
            return self.learner
        else:
            settings = self.settings
        learner = self._copy(settings, classes) if self.learner else self._untrained(classes)
        learner.method.check_can_learn()
        self.settings = settings
        return learner

    def _untrained(self, classes: int) -> Learner:
        features = self.backbone.width if self.backbone else 0
        fewest = _FEWEST_AFTER_WIDENING if self.settings.conditional else 2
        network = network_for(self.settings, max(fewest, classes), features)
        return build(self.settings, Mixture(network, self.settings.seed))

    def _copy(self, settings: Any, classes: int = 0) -> Learner:
        """Each widening compiles the step again, so a stream's outputs grow by doubling."""
        method, mixture = self.learner.method, self.learner.mixture
        must_be_exact = self.learns_tasks or method.knows_only_its_memory
        if classes > mixture.network.classes and not must_be_exact:
            classes = max(classes, 2 * mixture.network.classes, _FEWEST_AFTER_WIDENING)
        state = checkpoint.state_of(mixture) | deepcopy(self.learner.get_state())
        learner = build(settings, checkpoint.mixture_in(state, mixture.network, classes))
        learner.set_state(state)
        return learner

    def _fit_backbone(self, batch: Examples) -> Examples | None:
        """If the backbone changes, this starts a new learner, and returns what it must learn."""
        backbone, afresh = self.backbone, None
        if not backbone.is_fitted and self.learns_tasks:
            sample = batch[spread(len(batch), FIRST_IMAGES)]
            backbone.fit(sample.pixels, sample.labels)
        elif not backbone.is_fitted or self.warm_up:
            self.warm_up = self.warm_up or WarmUp(batch[:0])
            backbone.warns_of_clipping = False
            afresh = self.warm_up.add(batch, backbone)
            if self.warm_up.is_over:
                self.warm_up, backbone.warns_of_clipping = None, True
        if afresh:
            self.learner, self.changes = self._untrained(len(self.classes)), []
            self.detector = NoveltyDetector(self.read.shape)
        backbone.adapt((afresh or batch).pixels)
        return afresh

    def features(self, pixels: np.ndarray) -> np.ndarray:
        """What the method sees of those inputs. Short calls of a backbone show no progress bar."""
        if not self.backbone:
            return pixels
        starts = range(0, len(pixels), FIRST_IMAGES)
        return np.concatenate([self.backbone(pixels[row : row + FIRST_IMAGES]) for row in starts])

    def _features(self, batch: Examples) -> Examples:
        """A copy in any case, since the caller may fill its array with the next batch."""
        return batch.with_columns(pixels=np.array(self.features(batch.pixels)))

    def _describe(self, inputs: np.ndarray, first_image: int) -> None:
        if self.detector is None:
            return
        is_online = isinstance(self.learner.method, OnlineMethod)
        if not is_online or first_image < _ONLINE_SAMPLE:
            self.detector.add(inputs)
            return
        # Runs of 16 images, spread by the golden ratio so that they follow no period of the stream.
        is_seen = (first_image + np.arange(len(inputs))) // 16 * 0.618034 % 1 < _ONLINE_SHARE
        if is_seen.any():
            self.detector.add(inputs[is_seen], _ONLINE_SHARE)

    def _stages(self, examples: Examples) -> list[Stage]:
        if self.learner.is_on_tasks:  # Tasks of like sizes then share a compilation.
            return [Stage(examples, largest_task=2 ** (len(examples) - 1).bit_length())]
        method, size = self.learner.method, self.settings.batch_size
        count, start = -(-len(examples) // size), method.stage_in_run
        method.batches_may_join = count >= _FEWEST_TO_JOIN
        boundaries = (start, start + count) if self.learns_tasks else ()
        length = size * method.stages_at_once
        parts = (examples[first : first + length] for first in range(0, len(examples), length))
        return [Stage(part, -(-len(part) // size), False, boundaries, size) for part in parts]

    @cached_property
    def predictor(self) -> Any:
        """The method that answers questions. One that is still waiting to train its first model
        is copied, and the copy is told that the stream has ended.
        """
        if self.learner.mixture.components:
            return self.learner.method
        finished = self._copy(self.settings)
        finished.learn(Stage(self.learner.method.short_term[:0], is_last=True))
        return finished.method


def changes_in(history: list[Record], images_at: Any) -> list[Record]:
    """The records of a gate's or a change test's decisions, and of any other growth."""
    return [
        {"stage": record["stage"], "images": images_at(record["stage"])}
        | {name: record[name] for name in ("grew", "component") if name in record}
        for record in history
        if record.get("grew") or record["event"] == "change"
    ]
