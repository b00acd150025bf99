"""Takes a method through its stages, and can stop and resume between any two steps."""

import json
import os
import signal
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from threading import current_thread, main_thread
from typing import Any

import numpy as np

from lifelong_vae.models import flops, recompilations
from lifelong_vae.training.lesson import ClosedForm, Lesson
from lifelong_vae.training.observer import Observer, Record
from lifelong_vae.training.progress_bar import ProgressBar

CHECKPOINT_SECONDS = 60.0


@dataclass
class Progress:
    """How far a run is within the method's current stage, and all that it has logged."""

    begun: bool = False
    planned: bool = False
    """The work behind this stage's `lessons` has been counted."""
    lesson: int = 0
    step: int = 0
    loss_sums: list[float] = field(default_factory=list)
    """Since the last logged loss."""
    updates: int = 0
    flops: int | None = None
    """None for a run that began before they were counted."""
    seconds: float = 0.0
    history: list[Record] = field(default_factory=list)


@dataclass
class Trainer:
    method: Any
    stages: Sequence[Any]
    observer: Observer
    progress: Progress
    bar: ProgressBar
    save: Callable[[], None]
    write: Callable[[Record], None]
    by_epoch: bool
    """Stages are long: log and observe each epoch, and save as each stage begins."""

    def run(self) -> None:
        self._clock = self._saved = time.monotonic()
        self._meter = flops.Meter(self.progress.flops or 0)
        with _deferred_signals() as self._signals, flops.counted_by(self._meter):
            while self.method.stage_in_run < len(self.stages):
                self._learn_stage(*self._next_stage())
                self._rest(save=self.by_epoch or self.method.stage_in_run == len(self.stages))

    def _next_stage(self) -> tuple[Any, int]:
        """Its examples, and how many batches it stands for."""
        method, first = self.method, self.method.stage_in_run
        ends = [first + method.stages_at_once, len(self.stages), self.observer.next_stop(first)]
        count = int(min(ends + [end for end in method.boundaries if end > first])) - first
        return self.stages[first] if count == 1 else self.stages[first : first + count], count

    def _learn_stage(self, stage: Any, count: int) -> None:
        method, progress = self.method, self.progress
        method.is_last_stage = method.stage_in_run + count == len(self.stages)
        begins_task = method.stage_in_run in (0, *method.boundaries)
        if begins_task or self.by_epoch:
            recompilations.begin_task()
        if not progress.begun:
            self._observe(self.observer.before_stage)
            if method.boundaries and begins_task:
                self._log(method.begin_task())
            self._log(method.begin(stage))
            method.check_limits()
            progress.begun = True
            self._rest(save=method.stage_in_run == 0)
        with flops.counted_by(None if progress.planned else self._meter):
            lessons, progress.planned = method.lessons(stage)[progress.lesson :], True
        steps_left = sum(lesson.steps for lesson in lessons) - progress.step
        self.bar.begin_stage(method, steps_left, count)
        for lesson in lessons:
            self._learn_lesson(lesson)
            progress.lesson, progress.step = progress.lesson + 1, 0
        method.stage += count - 1
        self._observe(self.observer.after_lessons)
        self._log(method.end(stage))
        if method.ends_task:
            self._log(method.end_task())
        method.check_limits()
        self._observe(self.observer.after_stage)
        method.stage += 1
        progress.begun, progress.planned, progress.lesson = False, False, 0

    def _learn_lesson(self, lesson: Lesson | ClosedForm) -> None:
        progress = self.progress
        period = lesson.steps_per_epoch if self.by_epoch else lesson.steps
        for losses in lesson.chunks(progress.step, period):
            progress.step += len(losses)
            progress.updates += len(losses)
            sums = losses.sum(axis=0, dtype=np.float64) + (progress.loss_sums or 0)
            progress.loss_sums = sums.tolist()
            if progress.step % period == 0:
                # Rounded, because the order of the sum depends on the chunks.
                means = zip(lesson.names, (sums / period).round(4).tolist(), strict=True)
                self._log({"event": "loss", **dict(means)})
                progress.loss_sums = []
                if self.by_epoch:
                    self._observe(self.observer.after_epoch, progress.step // period)
            self.bar.advance(len(losses), float(losses[:, 0].mean()))
            self._rest()

    def _observe(self, hook: Callable[..., list[Record]], *arguments: Any) -> None:
        with flops.counted_by(None):
            self._log(*hook(*arguments))

    def _log(self, *records: Record | None) -> None:
        for record in filter(None, records):
            place = {"stage": self.method.stage_in_run, "updates": self.progress.updates}
            # As the log and a resumed run will have it, whatever a method put in.
            record = json.loads(json.dumps({"event": "record", **record, **place}, default=_plain))
            self.progress.history.append(record)
            self.write(record)

    def _rest(self, save: bool = False) -> None:
        """The only place where a run saves or stops: its state is whole here."""
        now, stopping = time.monotonic(), bool(self._signals)
        self.progress.seconds += now - self._clock
        self._clock = now
        if self.progress.flops is not None:
            self.progress.flops = self._meter.total
        if save or stopping or now - self._saved >= CHECKPOINT_SECONDS:
            self.save()
            self._saved = now
        if stopping:
            raise KeyboardInterrupt("the run is saved, and the same command resumes it")


def _plain(value: Any) -> Any:
    return np.asarray(value).tolist() if hasattr(value, "__array__") else str(value)


@contextmanager
def _deferred_signals() -> Iterator[list[int]]:
    """Collects Ctrl-C and SIGTERM. A second Ctrl-C stops at once."""
    received: list[int] = []

    def defer(number: int, frame: object) -> None:
        if number == signal.SIGINT and number in received:
            raise KeyboardInterrupt("the same command resumes from the last checkpoint")
        received.append(number)
        os.write(2, b"\nStopping at the next step; Ctrl-C twice stops without saving.\n")

    # Python lets no other thread handle a signal.
    handled = (signal.SIGINT, signal.SIGTERM) if current_thread() is main_thread() else ()
    usual = {number: signal.signal(number, defer) for number in handled}
    try:
        yield received
    finally:
        for number, handler in usual.items():
            signal.signal(number, handler)
