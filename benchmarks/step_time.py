"""Times the papers' training steps through the real loop, in chunks and one call a step.

python -m benchmarks.step_time
"""

import time
from statistics import median
from typing import TYPE_CHECKING

import numpy as np

from data.examples import Examples
from experiments import startup
from experiments.settings import Settings
from experiments.stream_settings import StreamSettings
from experiments.unsupervised_settings import UnsupervisedSettings

if TYPE_CHECKING:
    from models.loop import Lesson

CASES: dict[str, Settings] = {
    "density VAE, 1 draw": StreamSettings.resolve(draws=1, steps_per_batch=10**6),
    "density VAE, 50 draws": StreamSettings.resolve(steps_per_batch=10**6),
    "LIMix 32×32 with its student": UnsupervisedSettings.resolve(epochs=10**5),
    "LIMix 64×64 with its student": UnsupervisedSettings.resolve(tasks="cccos", epochs=10**5),
}
ROUNDS = 3


def first_lesson(settings: Settings) -> "Lesson":
    from experiments.config import JOBS

    method = JOBS[settings.job](settings).method()
    shape = (512, *method.mixture.network.image_shape)
    pixels = np.random.default_rng(0).integers(256, size=shape, dtype=np.uint8)
    stage = Examples(pixels)
    method.begin(stage)
    return method.lessons(stage)[0]


def milliseconds(lesson: "Lesson", pause_every: int | None) -> float:
    """The time of a step, over at least a second."""
    started, steps = time.perf_counter(), 0
    for losses in lesson.chunks(pause_every=pause_every):
        steps += len(losses)
        if time.perf_counter() - started > 1:
            break
    return 1000 * (time.perf_counter() - started) / steps


def main() -> None:
    startup.announce(startup.start())
    print(f"{'ms a step':30}{'in chunks':>12}{'one a call':>12}{'ratio':>8}")
    for name, settings in CASES.items():
        lesson = first_lesson(settings)
        next(lesson.chunks())  # Compiles.
        rounds = [[milliseconds(lesson, pause) for pause in (None, 1)] for _ in range(ROUNDS)]
        chunked, single = map(median, zip(*rounds, strict=True))
        print(f"{name:30}{chunked:12.3f}{single:12.3f}{single / chunked:8.1f}", flush=True)


if __name__ == "__main__":
    main()
