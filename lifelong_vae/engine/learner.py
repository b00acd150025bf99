"""The model in memory, which learns one stage at a time.

It knows nothing of folders, data sets, test images or reports. The training scripts, the
evaluators and `Model` are all its clients.
"""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import TYPE_CHECKING, Any

import numpy as np

from lifelong_vae.data.examples import Examples
from lifelong_vae.engine.lesson import ClosedForm, Lesson
from lifelong_vae.engine.records import Record
from lifelong_vae.models import flops, gpu_path, recompilations

if TYPE_CHECKING:
    from lifelong_vae.methods.method import Method


@dataclass(frozen=True)
class Stage:
    """A whole task, or the arriving batch of a stream."""

    examples: Examples
    batches: int = 1
    """A method may take up to `stages_at_once` arriving batches as one stage."""
    is_last: bool = False
    boundaries: Sequence[int] = ()
    """The number of batches at each task's end, for a stream method that needs boundaries."""
    largest_task: int = 0
    """The largest task's number of images, if known. All the tasks then share one compilation."""


class Moment(Enum):
    """The points within a stage at which `Learner.learning` hands control back to its client."""

    BEFORE_STAGE = auto()
    AFTER_BEGIN = auto()
    AFTER_PLANNING = auto()
    AFTER_EPOCH = auto()
    """This occurs only within a task's last lesson."""
    AFTER_CHUNK = auto()
    AFTER_LESSONS = auto()
    AFTER_END = auto()
    BETWEEN_STAGES = auto()

    @property
    def can_save(self) -> bool:
        """Whether a learner restored from this moment would go on exactly as this one does."""
        return self in (Moment.AFTER_BEGIN, Moment.AFTER_CHUNK, Moment.BETWEEN_STAGES)


@dataclass
class Progress:
    """How far the learner is within its current stage, and all that it has logged."""

    begun: bool = False
    planned: bool = False
    """Whether the FLOPs behind this stage's `lessons` have been counted."""
    lesson: int = 0
    step: int = 0
    loss_sums: list[float] = field(default_factory=list)
    """The sum of each objective's losses since they were last logged."""
    updates: int = 0
    flops: int | None = 0
    """None if some of the training was not counted."""
    seconds: float = 0.0
    history: list[Record] = field(default_factory=list)


class Learner:
    def __init__(self, method: Method) -> None:
        self.method = method
        self.settings = method.recipe
        self.mixture = method.mixture
        self.progress = Progress()
        self.lessons: Sequence[Lesson | ClosedForm] = ()
        """The lessons of the current stage."""
        self.latest_loss = 0.0

    def learn(self, stage: Stage) -> None:
        """Learns the stage with no pause. It counts no FLOPs."""
        self.progress.flops = None
        for _ in self._moments(stage):
            pass

    def learning(self, stage: Stage) -> Iterator[Moment]:
        """Learns the stage, or what a checkpoint left of it, and pauses at each moment."""
        progress, moments = self.progress, self._moments(stage)
        while True:
            with flops.counted_by(meter := flops.Meter()):  # A client's work does not count.
                moment = next(moments, None)
            is_counted = progress.flops is not None and not gpu_path.is_eager()
            progress.flops = (progress.flops or 0) + meter.total if is_counted else None
            if moment is None:
                return
            yield moment

    def _moments(self, stage: Stage) -> Iterator[Moment]:
        method, progress = self.method, self.progress
        method.is_last_stage, method.boundaries = stage.is_last, stage.boundaries
        method.largest_task = stage.largest_task
        begins_task = method.stage_in_run in (0, *stage.boundaries)
        if begins_task or self.is_on_tasks:
            recompilations.begin_task()
        if not progress.begun:
            yield Moment.BEFORE_STAGE
            if stage.boundaries and begins_task:
                self.log(method.begin_task())
            self.log(method.begin(stage.examples))
            method.note_arrivals(stage.examples)
            method.check_limits()
            progress.begun = True
            yield Moment.AFTER_BEGIN

        with flops.counted_by(None) if progress.planned else nullcontext():
            self.lessons, progress.planned = method.lessons(stage.examples), True
        yield Moment.AFTER_PLANNING
        for lesson in self.lessons[progress.lesson :]:
            yield from self._train(lesson)
            progress.lesson, progress.step = progress.lesson + 1, 0
        method.stage += stage.batches - 1
        method.note_trained([lesson.component for lesson in self.lessons])
        self.lessons = ()
        yield Moment.AFTER_LESSONS

        self.log(method.end(stage.examples))
        if method.ends_task:
            self.log(method.end_task())
        method.check_limits()
        yield Moment.AFTER_END
        method.stage += 1
        progress.begun, progress.planned, progress.lesson = False, False, 0
        yield Moment.BETWEEN_STAGES

    def _train(self, lesson: Lesson | ClosedForm) -> Iterator[Moment]:
        """Logs the mean losses of each epoch of a task, or of a stream's whole lesson."""
        progress = self.progress
        period = lesson.steps_per_epoch if self.is_on_tasks else lesson.steps
        for losses in lesson.chunks(progress.step, period):
            progress.step += len(losses)
            progress.updates += len(losses)
            sums = losses.sum(axis=0, dtype=np.float64) + (progress.loss_sums or 0)
            progress.loss_sums, self.latest_loss = sums.tolist(), float(losses[:, 0].mean())
            if progress.step % period == 0 or progress.step == lesson.steps:
                # Rounded, because the order of the sum depends on the chunks.
                means = (sums / (progress.step % period or period)).round(4).tolist()
                self.log({"event": "loss", **dict(zip(lesson.names, means, strict=True))})
                progress.loss_sums = []
                if self.is_on_tasks and lesson is self.lessons[-1]:
                    yield Moment.AFTER_EPOCH
            yield Moment.AFTER_CHUNK

    @property
    def is_on_tasks(self) -> bool:
        return self.settings.sources_flag == "tasks"

    @property
    def steps_left(self) -> int:
        """The number of steps left in the current stage."""
        lessons = self.lessons[self.progress.lesson :]
        return sum(lesson.steps for lesson in lessons) - self.progress.step

    def log(self, *records: Record | None) -> None:
        """Adds to the history in plain JSON values, as a resumed run would read them."""
        for record in filter(None, records):
            place = {"stage": self.method.stage_in_run, "updates": self.progress.updates}
            text = json.dumps({"event": "record", **record, **place}, default=_plain)
            self.progress.history.append(json.loads(text))

    def carry_on(self) -> None:
        """Readies a finished learner for a run that continues it, with a fresh log."""
        self.mixture.seed = self.settings.seed
        self.method.carry_on()
        self.progress = Progress()

    def get_state(self) -> dict[str, Any]:
        """All that a checkpoint holds beside the mixture."""
        method = self.method
        attributes = {name: getattr(method, name) for name in ("earlier", *method.saved)}
        state = {"stage": method.stage_in_run, **attributes, **method.engine.state.get()}
        return {"method": state, "progress": vars(self.progress)}

    def set_state(self, state: dict[str, Any]) -> None:
        method, saved = self.method, state["method"]
        method.engine.state.set(saved)
        method.stage = saved["earlier"] + saved["stage"]
        for name in ("earlier", *method.saved):
            setattr(method, name, saved[name])
        self.progress = Progress(**state["progress"])


def _plain(value: Any) -> Any:
    return np.asarray(value).tolist() if hasattr(value, "__array__") else str(value)
