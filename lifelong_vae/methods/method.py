"""The base of every method: its hooks, the step that calls them, and what it may ask for."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar

import numpy as np

from lifelong_vae.data.errors import InputError
from lifelong_vae.data.examples import Examples
from lifelong_vae.data.randomness import generator
from lifelong_vae.engine.engine import Engine
from lifelong_vae.engine.lesson import ClosedForm, Lesson
from lifelong_vae.engine.records import Record
from lifelong_vae.engine.state import WeightState
from lifelong_vae.engine.step import Batch, Step
from lifelong_vae.lazy import Component, Router, Tensor, Variable, backend, ops
from lifelong_vae.models import flops
from lifelong_vae.models.constants import Watched
from lifelong_vae.models.network import HEADS, OPTIONAL, PARTS


class Method(Watched, ABC):
    """Learns in stages. A stage is a whole task, or one arriving batch of a stream."""

    saved: ClassVar[tuple[str, ...]] = ()
    """The Python attributes that a checkpoint holds."""

    # The learner sets these three from each `Stage`.
    is_last_stage = False
    boundaries: Sequence[int] = ()
    largest_task = 0
    batches_may_join = True
    """A client that hands over one batch at a time clears this, which spares the padding."""

    def __init__(self, recipe: Any, engine: Engine) -> None:
        self.recipe = recipe
        self.engine = engine
        self.mixture, self.inference = engine.mixture, engine.inference
        self.network = engine.mixture.network
        self.stage = 0
        """Index of the current task or batch. A continued run keeps counting from its parent."""
        self.earlier = 0
        """How many stages the runs that this one continues have learned."""

    # Host hooks, which are ordinary Python.

    def declare_state(self) -> None:
        """Called once, before any stage. The place for `add_state` and `add_weight_state`."""

    @abstractmethod
    def begin(self, stage: Examples, /) -> Record | None:
        """Called before training on a stage. It may grow the mixture or fill a memory."""

    @abstractmethod
    def lessons(self, stage: Examples, /) -> Sequence[Lesson | ClosedForm]:
        """What to train in this stage. It runs again after a resume, so it must change nothing."""

    def end(self, stage: Examples, /) -> Record | None:
        """Called after the stage's lessons."""

    def begin_task(self) -> Record | None:
        """For a stream method that needs boundaries: called before a task's first `begin`."""

    def end_task(self) -> Record | None:
        """For a stream method that needs boundaries: called after a task's last `end`."""

    def carry_on(self) -> None:
        """Called when `--continue_from` gives a finished method new stages."""
        self.earlier = self.stage
        self.engine.drop_optimizers()

    def trainable_parts(self, component: Component) -> Sequence[str]:
        """The parts that `plan` trains. Trunks shared with an earlier component stay frozen."""
        return HEADS if self.mixture.inherits_trunks(component) else PARTS

    def own_weights(self, model: Component) -> list[Variable]:
        """Extra state for the model's last objective to train. It comes last in `step.weights`."""
        return []

    def weights_to_train(self, model: Component, parts: Sequence[str]) -> dict[str, list[Variable]]:
        """The variables to train, by objective. Each objective has its own optimiser."""
        weights = model.weights_by_objective(parts)
        if (last := list(model.objectives())[-1]) in weights:
            weights[last] += self.own_weights(model)
        return weights

    def optimizer_name(self, model: Component, parts: Sequence[str], objective: str) -> str:
        """Lessons share an optimiser if this name is the same. Checkpoints store these names."""
        named = [part for part in parts if part not in OPTIONAL or part in model.parts]
        return " ".join([str(self.mixture.place_of(model)), *named, objective])

    def new_optimizer(self, name: str) -> Any:
        """Returns a Keras optimiser. `name` comes from `optimizer_name`."""
        if self.recipe.optimizer == "sgd":
            return backend.Sgd(self.recipe.learning_rate)
        return backend.Adam(self.recipe.learning_rate, self.recipe.beta_1, 0.999, 1e-8)

    def models_read(self) -> Iterable[Component]:
        """The models that the step reads, besides the one that it trains."""
        return self.mixture.companions.values()

    # Compiled hooks, which work on tensors and may change nothing but declared state.

    def train_step(self, step: Step) -> list[Tensor]:
        """Updates each of the model's objectives on one batch, and returns their losses."""
        step = replace(step, batch=self.retrieve(step))
        objectives = [name for name in step.optimizers if name in step.model.objectives()]
        updates = [replace(step, objective=name) for name in objectives]
        results: Iterable[tuple[Tensor, list[Tensor]]] = (
            update.loss_and_gradients(partial(self.compute_loss, update)) for update in updates
        )
        if step.model.simultaneous:
            results = list(results)
        losses, wants_changes = [], self.overrides("after_update")
        for update, (loss, gradients) in zip(updates, results, strict=True):
            before = [ops.copy(weight) for weight in update.weights] if wants_changes else []
            step.optimizers[update.objective].apply(self.transform_gradients(update, gradients))
            if wants_changes:
                changes = [new - old for new, old in zip(update.weights, before, strict=True)]
                self.after_update(update, gradients, changes)
            losses.append(loss)
        return losses

    def retrieve(self, step: Step) -> Batch:
        """The batch to train on."""
        return step.batch

    def compute_loss(self, step: Step) -> Tensor:
        """Returns a scalar loss, or one loss for each image."""
        return step.losses(step.batch)

    def transform_gradients(self, step: Step, gradients: list[Tensor]) -> list[Tensor]:
        """Returns the gradients that the optimiser applies to `step.weights`."""
        return gradients

    def after_update(self, step: Step, gradients: list[Tensor], changes: list[Tensor]) -> None:
        """Gets the untransformed gradients, and how far each weight has just moved."""

    # Prediction hooks. Each gives log-probabilities, up to a constant, shaped (images, classes).

    def classify(self, images: Router, component: Component) -> Tensor:
        """One component's prediction."""
        return images.log_probabilities(component)

    def predict(self, images: Router) -> Tensor:
        """The whole mixture's prediction."""
        return images.by_best_component(self.classify)

    def mixture_weights(self) -> np.ndarray:
        return np.full(len(self.mixture.components), 1 / len(self.mixture.components))

    # For a method to call.

    def plan(
        self,
        examples: Examples,
        component: Component | None = None,
        steps: int | None = None,
        parts: Sequence[str] | None = None,
        training_mode: bool = True,
    ) -> Lesson:
        """A lesson that trains a component: by default a task's active one, or a stream's newest.

        Without `steps` it lasts `--epochs`. Outside `training_mode`, no batch statistics move.
        """
        if not (len(examples) and self.mixture.components):
            raise InputError("plan needs at least one image, and a component from mixture.grow()")
        component = self._default_component() if component is None else component
        place = self.mixture.place_of(component)
        trained_parts = self.trainable_parts(component) if parts is None else parts
        lesson = Lesson(
            self.engine.loop(self, component, trained_parts, training_mode),
            examples,
            images_per_step=self.recipe.batch_size,
            steps_per_epoch=max(1, len(examples) // self.recipe.batch_size),
            steps=self.recipe.steps_on(len(examples)) if steps is None else steps,
            seed=self.lesson_seed(place),
            capacity=self.capacity,
        )
        return self._adapt_lesson(lesson, parts)

    def add_state(self, name: str, initial: Any) -> Variable:
        """A variable of floats that any hook may read and assign."""
        return self.engine.state.variable(name, initial)

    def add_weight_state(self, name: str) -> WeightState:
        return WeightState(self.engine.state, name)

    def count_flops(self, operations: int) -> None:
        """Adds heavy work on the host to the run's cost. Compiled work is already counted."""
        flops.record(lambda: int(operations))

    def rng(self, *purpose: str | int) -> np.random.Generator:
        return generator(self.recipe.seed, self.stage, *purpose)

    def lesson_seed(self, *purpose: str | int) -> int:
        return int(self.rng("lesson", *purpose).integers(2**63))

    def router(self, pixels: np.ndarray) -> Router:
        """Wraps the images in the form that the prediction hooks get."""
        from lifelong_vae.models import routing

        return routing.Router(self.mixture, self.inference, pixels, f"stage {self.stage}")

    @property
    def sampler(self) -> Any:
        """Draws images from the mixture as it is now."""
        from lifelong_vae.models.generating import Sampler

        weights, sampling = self.mixture_weights(), self.recipe.sampling_of_prior
        return Sampler(self.mixture, self.inference, weights, sampling)

    def visit(
        self, model: Component, examples: Examples, hook: Callable[[Step], None], size: int = 1
    ) -> None:
        """Calls a compiled hook on each batch of that size, for each objective, with no update."""
        self.engine.visit(self, model, examples, hook, size)

    def measure(
        self, model: Component, examples: Examples, hook: Callable[[Step], Tensor]
    ) -> Tensor:
        """Returns a compiled hook's result on the examples, as one batch, with no update."""
        return self.engine.measure(model, examples, hook, backend.key(self.rng("measure")))

    @property
    def stage_in_run(self) -> int:
        return self.stage - self.earlier

    @property
    def ends_task(self) -> bool:
        return self.stage_in_run + 1 in self.boundaries

    @property
    def may_grow(self) -> bool:
        return len(self.mixture.components) < (self.recipe.max_components or np.inf)

    def overrides(self, hook: str, base: type | None = None) -> bool:
        return getattr(type(self), hook) is not getattr(base or Method, hook)

    # What `TaskMethod` and `StreamMethod` supply.

    def _default_component(self) -> Component:
        return self.mixture.components[-1]

    @abstractmethod
    def _adapt_lesson(self, lesson: Lesson, parts: Sequence[str] | None) -> Lesson:
        """The last step of `plan`, which passes on the `parts` that it was given."""

    @property
    @abstractmethod
    def capacity(self) -> int:
        """The most images that a lesson is expected to hold. Lessons are padded to this length."""

    @property
    def stages_at_once(self) -> int:
        """How many batches the method can take as one stage, with no change in the result."""
        return 1

    def check_can_learn(self) -> None:
        """Before a new run, raises an `InputError` if the settings cannot suit the data."""

    def check_limits(self) -> None:
        """Called after `begin` and after `end`."""

    def note_arrivals(self, examples: Examples) -> None:
        """Called after `begin`. It counts the classes for the component that will learn them."""
        if self.mixture.components:
            self._default_component().count_arrivals(examples.labels)

    def note_trained(self, components: Sequence[Component]) -> None:
        """Called after a stage's lessons, with the component of each."""
