"""Our step, as a method plans it and the loop runs it."""

from dataclasses import replace

import numpy as np

from benchmarks.workloads import SCORED_AT_ONCE, Work, Workload
from data.examples import Examples
from experiments import startup

startup.start()

from experiments.unsupervised_settings import UnsupervisedSettings  # noqa: E402
from methods.method import Method  # noqa: E402
from methods.streams.ocm import Ocm  # noqa: E402
from methods.streams.recipe import StreamRecipe  # noqa: E402
from methods.tasks.limix import Limix  # noqa: E402
from models.inference import Inference  # noqa: E402
from models.mixture import Mixture  # noqa: E402

_ENDLESS = 10**8


def prepare(workload: Workload, precision: str = "float32") -> Work:
    mixture, inference = Mixture(replace(workload.network, precision=precision)), Inference()
    examples = Examples(workload.pixels())
    if workload.scoring:
        component, images = mixture.grow(), examples.pixels[: 4 * SCORED_AT_ONCE]
        rng = np.random.default_rng(0)
        return lambda: len(inference.log_likelihoods(component, images, workload.draws, rng))

    method: Method[Examples]
    if workload.later_task:
        always_grows = UnsupervisedSettings(epochs=_ENDLESS, threshold=0, gate_images=2)
        method = Limix(always_grows, mixture, inference)
        method.begin(examples)
        method.stage += 1
    else:
        recipe = StreamRecipe(draws=workload.draws, steps_per_batch=_ENDLESS)
        method = Ocm(recipe, mixture, inference)
    method.begin(examples)
    chunks = method.lessons(examples)[0].chunks()
    return lambda: len(next(chunks))
