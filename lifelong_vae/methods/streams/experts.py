"""The baselines that wait for a full buffer, and then train a component on it."""

import numpy as np

from lifelong_vae.data.examples import Examples
from lifelong_vae.engine.lesson import Lesson
from lifelong_vae.engine.records import Record
from lifelong_vae.experiments.flags import Values, setting
from lifelong_vae.experiments.settings import Sampling
from lifelong_vae.methods import gates
from lifelong_vae.methods.registries import STREAM_METHODS
from lifelong_vae.methods.replay import generate_replay, scaled_replay
from lifelong_vae.methods.streams.stream_method import StreamMethod
from lifelong_vae.models.network import HEADS, TRUNKS


class BufferedMethod(StreamMethod):
    class Config(StreamMethod.Config):
        unused = ("epochs", "steps_per_batch", "min_updates", "long_term_size")
        suits_grid = False

        buffer_steps: int = setting(12_000, "Steps on a full buffer.", at_least=1)
        presets = {
            "density|ctc": {"short_term_size": 2000},
            "generation split_cifar10|split_tiny_imagenet|imagenet": {"short_term_size": 1000},
            "density": {"max_components": 30},
            "density small": {"learning_rate": 1e-3},
            "classification|small": {"buffer_steps": 1000},
            "generation small": {"buffer_steps": 200},
            "tiny": {"buffer_steps": 8},
        }

        def most_waiting(self, short_term_size: int) -> int:
            return short_term_size + self.batch_size - 1

        def short_term_share(self, budget: int, preset: Values) -> int:
            return budget - self.batch_size + 1

    recipe: Config

    @property
    def full(self) -> bool:
        """At the end of the stream, a partly filled buffer counts as full."""
        return len(self.short_term) >= (1 if self.is_last_stage else self.recipe.short_term_size)

    @property
    def capacity(self) -> int:
        return self.recipe.short_term_size + self.recipe.batch_size

    def end(self, batch: Examples) -> None:
        if self.full:
            self.forget_short_term()


class StreamLimix(BufferedMethod):
    """Each full buffer is a task for LIMix's gate."""

    class Config(gates.Gated, Sampling, BufferedMethod.Config):
        objectives = ("density", "generation")
        threshold = 20.0
        presets = {"tiny": {"gate_images": 64}}

    recipe: Config
    saved = (*BufferedMethod.saved, "chosen", "replay")
    chosen = 0
    replay: np.ndarray | None = None
    """None until a first task has trained the trunks."""

    @property
    def capacity(self) -> int:
        return 2 * super().capacity

    def begin(self, batch: Examples) -> Record | None:
        self.remember(batch)
        if not self.full:
            return None
        recipe, components, task = self.recipe, self.mixture.components, self.short_term.pixels
        if not components:
            self.mixture.grow()
            return None

        decision = gates.threshold(gates.Evidence(self, self.short_term), recipe)
        grows = decision.choice == len(components) and self.may_grow
        self.chosen = decision.choice if grows else decision.nearest
        if grows:
            self.mixture.grow(components[0], shared=TRUNKS)
            self.replay = task[:0]
        else:
            reused, rng = components[self.chosen], self.rng("replay")
            count = scaled_replay(max(len(task), recipe.short_term_size))
            samples = generate_replay(self.inference, reused, count, rng, recipe.sampling)
            self.replay = samples.pixels
        return {"event": "gate", "distances": decision.distances, "grew": grows}

    def lessons(self, batch: Examples) -> list[Lesson]:
        if not self.full:
            return []
        steps, component = self.recipe.buffer_steps, self.mixture.components[self.chosen]
        if self.replay is None:
            return [self.plan(self.short_term, component, steps)]
        return [self.plan(self.short_term + Examples(self.replay), component, steps, HEADS)]


STREAM_METHODS["limix"] = StreamLimix
