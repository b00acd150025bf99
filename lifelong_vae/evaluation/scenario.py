"""A run's data: what its method is handed at each stage, and what it is scored on."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self

import numpy as np

from lifelong_vae.building.build import backbone_for, build, network_for
from lifelong_vae.building.resolve import resolve, with_method
from lifelong_vae.building.scripts import STREAM
from lifelong_vae.data.errors import InputError
from lifelong_vae.data.examples import Examples
from lifelong_vae.data.images import whole
from lifelong_vae.data.labels import Class, known_classes, number_classes, optional_classes
from lifelong_vae.data.limits import check_fits
from lifelong_vae.data.selection import Edition
from lifelong_vae.data.sources import Source
from lifelong_vae.data.streams import Drift, Imbalance, Stream, arrange, stream_tasks
from lifelong_vae.data.tasks import Task, load_tasks
from lifelong_vae.engine.learner import Learner, Stage
from lifelong_vae.evaluation.extractors import Extractor, extractor_for
from lifelong_vae.evaluation.features import Rows, as_features, as_standardised
from lifelong_vae.evaluation.schedule import EvalSchedule, ScoredTask, stream_schedule
from lifelong_vae.experiments.options import Places
from lifelong_vae.experiments.settings import Settings
from lifelong_vae.methods.method import Method
from lifelong_vae.models.backbones.backbone import FIRST_IMAGES, Backbone
from lifelong_vae.models.backbones.standardiser import Standardiser
from lifelong_vae.models.mixture import Mixture
from lifelong_vae.models.routing import spread


@dataclass(frozen=True)
class Inherited:
    """What a resumed run takes from its folder, or a continued run from its parent."""

    classes: Sequence[Class] = ()
    backbone: Backbone | None = None
    editions: Mapping[str, Edition] = field(default_factory=dict)
    """The edition of each source that must be read as the earlier run read it."""
    paths: Mapping[str, str] | None = None
    """Where that run found the sources that it was given by a relative path."""


class Scenario(ABC):
    unit: ClassVar[str]
    """What a stage is: `task` or `batch`."""
    stages: Sequence[Any]
    boundaries: Sequence[int] = ()
    extractor: Extractor | None = None
    is_auxiliary = False
    """Whether it is one of another run's `auxiliaries`."""

    def __init__(
        self, settings: Any, sources: list[Task], inherited: Inherited, purpose: str = "train"
    ) -> None:
        """The `purpose` is `train`, `rescore` (on the run's data) or `other_data`. For the last,
        the model's classes stay as they are.
        """
        self.settings, self.purpose = settings, purpose
        self.sources = self.pictured_sources = sources
        """Behind a backbone, `sources` hold features and `pictured_sources` still hold pixels."""
        self.classes = inherited.classes
        """The source and the label of each of a classifier's outputs."""
        self.train_labels: list[np.ndarray] | None = None
        self.test_labels: Sequence[np.ndarray] = ()
        if settings.objective == "classification" and purpose == "other_data":
            self.train_labels, self.test_labels = known_classes(sources, self.classes)
        elif settings.objective == "classification":
            by_source, by_task = settings.kind == "stream", getattr(settings, "has_heads", False)
            numbered = number_classes(sources, by_source, self.classes, by_task)
            self.train_labels, self.test_labels, self.classes = numbered
        elif settings.conditional and purpose != "other_data":
            by_source = settings.kind == "stream"
            self.train_labels, self.classes = optional_classes(sources, by_source, self.classes)
        self.stages = self.arrange()

        self.backbone = inherited.backbone or backbone_for(settings)
        if isinstance(self.backbone, Standardiser):
            learned = self.training_order() if purpose == "train" else (np.zeros(0, int),) * 2
            self.sources = self.pictured_sources = as_standardised(self.backbone, sources, learned)
            self.stages = self.arrange()
        elif self.backbone:
            blocks = self.blocks_of_images(FIRST_IMAGES)
            self.sources = as_features(self.backbone, sources, blocks, self.passes > 1)
            self.stages = self.arrange()
            print(f"Backbone: {self.backbone.summary}", flush=True)
        features = self.backbone.width if self.backbone else 0
        self.network = network_for(settings, len(self.classes), features)

    def new_learner(self) -> Learner:
        return build(self.settings, Mixture(self.network, self.settings.seed))

    def stages_left(self, method: Method, next_look: Callable[[int], float]) -> Iterator[Stage]:
        """Joins as many batches into a stage as the method allows, but never goes past the end of
        a task or past the evaluator's `next_look`.
        """
        total, largest = len(self.stages), max(self.sizes)
        while (first := method.stage_in_run) < total:
            task_ends = (end for end in self.boundaries if end > first)
            end = int(min(first + method.stages_at_once, total, next_look(first), *task_ends))
            examples: Any = self.stages[first] if end == first + 1 else self.stages[first:end]
            yield Stage(examples, end - first, end == total, self.boundaries, largest)

    @property
    def can_sample(self) -> bool:
        """Whether the model draws images from its prior alone."""
        network = self.network
        return network.has_vae and network.family != "translator" and not self.backbone

    @property
    def passes(self) -> int:
        """How often each training image is fetched."""
        return max(1, getattr(self.settings, "shuffled_passes", 0))

    @abstractmethod
    def arrange(self) -> Sequence[Any]:
        """The examples of each stage."""

    @property
    def sizes(self) -> list[int]:
        """The number of images in each stage."""
        return list(map(len, self.stages))

    @property
    @abstractmethod
    def schedule(self) -> EvalSchedule: ...

    @abstractmethod
    def labels_seen(self, stages: int) -> np.ndarray:
        """The training labels of the first `stages` stages."""

    @abstractmethod
    def training_order(self) -> Rows:
        """Every training image that the method is handed, in order."""

    @abstractmethod
    def blocks_of_images(self, count: int) -> Iterator[Rows]:
        """Yields `count` training images at a time, in the order in which the method sees them."""

    @abstractmethod
    def auxiliaries(self) -> dict[str, "Scenario"]:
        """The extra runs that the scores need, by the names of their sub-folders."""

    def _auxiliary(self, settings: Settings) -> Self:
        auxiliary = copy(self)
        auxiliary.settings, auxiliary.is_auxiliary, auxiliary.boundaries = settings, True, ()
        auxiliary.extractor = None
        return auxiliary


class TaskScenario(Scenario):
    """Each source is one task."""

    unit = "task"

    def arrange(self) -> list[Examples]:
        images: list[Any] = [source.train.pixels for source in self.sources]
        if self.settings.objective == "translation":
            return [Examples(pixels=pairs[..., 3:], labels=pairs[..., :3]) for pairs in images]
        if self.train_labels is None:
            return list(map(Examples, images))
        if self.purpose == "train" or self.settings.stored.get("analysis"):
            images = list(map(whole, images))  # Otherwise the backbone need not run on them.
        return list(map(Examples, images, self.train_labels))

    @property
    def schedule(self) -> EvalSchedule:
        tasks = [
            ScoredTask(source.name, number, np.arange(len(source.test.pixels)), end=number + 1)
            for number, source in enumerate(self.sources)
        ]
        return EvalSchedule(tasks, has_ends=True, is_abrupt=True)

    def labels_seen(self, stages: int) -> np.ndarray:
        return np.concatenate([task.labels for task in self.stages[:stages]])

    def training_order(self) -> Rows:
        sizes = [len(source.train.pixels) for source in self.sources]
        return np.repeat(np.arange(len(sizes)), sizes), np.concatenate(list(map(np.arange, sizes)))

    def blocks_of_images(self, count: int) -> Iterator[Rows]:
        for number, source in enumerate(self.sources):
            rows = spread(len(source.train.pixels), count)
            yield np.full_like(rows, number), rows

    def auxiliaries(self) -> dict[str, Scenario]:
        """LIMix's §K.3 trains the run's classifier without its VAE: to predict an image's task, on
        the first task, and on the first task together with each later one.
        """
        if not self.settings.analysis:
            return {}
        tasks = self.stages
        numbers = np.repeat(np.arange(len(tasks), dtype=np.int32), self.sizes)
        training_sets = {
            "task_inference": Examples(np.concatenate([task.pixels for task in tasks]), numbers),
            "first_task": tasks[0],
            **{f"first_and_{later}": tasks[0] + tasks[later] for later in range(1, len(tasks))},
        }
        settings = with_method(self.settings, "finetune", analysis=False)
        auxiliaries: dict[str, Scenario] = {}
        for name, examples in training_sets.items():
            auxiliaries[f"auxiliary/{name}"] = auxiliary = self._auxiliary(settings)
            network = network_for(settings, int(examples.labels.max() + 1), self.network.features)
            auxiliary.network, auxiliary.stages = replace(network, has_vae=False), [examples]
        return auxiliaries


class StreamScenario(Scenario):
    """The sources arrive class by class, in batches, with no sign of where a task ends."""

    unit = "batch"
    stages: Stream

    def arrange(self) -> Stream:
        settings = self.settings
        self.drift = Drift(settings.passes, settings.fade, settings.shuffled_passes)
        order = arrange(
            self.sources,
            settings.class_order,
            settings.seed,
            Imbalance(settings.task_images, settings.large_task, settings.large_task_images),
            self.drift,
            settings.file_order,
            settings.drop_remainder,
        )
        labels, by_task = self.train_labels, settings.needs_boundaries
        stream = Stream(self.sources, order, settings.batch_size, labels, by_task)
        self.boundaries = stream.boundaries
        is_first_run = self.purpose != "other_data" and not settings.continue_from
        if is_first_run and len(self.boundaries) == 1:
            raise InputError(
                f"--method={settings.method} needs task boundaries, and this stream is one task"
            )
        return stream

    @property
    def sizes(self) -> list[int]:
        return np.diff(self.stages.edges).tolist()

    @property
    def schedule(self) -> EvalSchedule:
        tasks = stream_tasks(self.sources, self.settings.class_order)
        points = self.settings.measure_points
        return stream_schedule(self.stages, self.sources, tasks, self.drift, points)

    def labels_seen(self, stages: int) -> np.ndarray:
        return self.stages.labels(stages)

    def training_order(self) -> Rows:
        return self.stages.places(0, self.stages.images)

    def blocks_of_images(self, count: int) -> Iterator[Rows]:
        """Each block starts twice as far along the stream, to get quickly past blank images."""
        start = 0
        while start < self.stages.images:
            yield self.stages.places(start, start + count)
            start = 2 * start or count

    def auxiliaries(self) -> dict[str, Scenario]:
        """OCM's §E: a VAE that keeps every image, and steps as often as OCM on a full memory."""
        settings = self.settings
        if not settings.transfer:
            return {}
        experiment = {name: getattr(settings, name) for name in ("stream", "objective", "scale")}
        full_memory = resolve(STREAM, **experiment, method="recent").long_term_size
        remembering = with_method(
            settings,
            "recent",
            memory_budget=None,
            long_term_size=self.stages.images,
            steps_per_batch=settings.steps_on(full_memory),
            transfer=False,
            measure_points=0,
        )
        return {"reference": self._auxiliary(remembering)}


def load_scenario(
    settings: Any,
    places: Places,
    inherited: Inherited | None = None,
    at_hand: Mapping[str, Source] | None = None,
    purpose: str = "train",
) -> Scenario:
    inherited = inherited or Inherited()
    if is_stream := settings.kind == "stream":
        held = settings.long_term_size + settings.short_term_size + settings.batch_size
        advice = "lower --long_term_size, --short_term_size, --memory_budget or --batch_size"
        image_bytes = settings.image_size**2 * settings.network_type.channels
        check_fits(held * image_bytes, f"memories of {held:,} images", advice)
    selection = replace(settings.selection(), editions=inherited.editions)
    where = places.data_dir, places.download, at_hand, inherited.paths
    sources = load_tasks(settings.sources, selection, *where)
    scenario_type = StreamScenario if is_stream else TaskScenario
    scenario = scenario_type(settings, sources, inherited, purpose)
    if scenario.can_sample:
        scenario.extractor = extractor_for(settings, sources, places)
    return scenario
