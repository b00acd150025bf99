"""LIMix's flags and bookkeeping: shared parts, lasting optimisers, and what the gates remember.

`experiments/limix_recipes.py` has the flags' values in the paper's experiments.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, TypeAlias

from lifelong_vae.data.errors import InputError
from lifelong_vae.data.examples import Examples
from lifelong_vae.experiments.flags import Values, setting
from lifelong_vae.lazy import Component, Variable
from lifelong_vae.methods.gates import GATES, Gated, task_fit, task_sketch
from lifelong_vae.methods.replay import scaled_replay
from lifelong_vae.methods.tasks.task_method import TaskMethod
from lifelong_vae.models.network import CLASSIFIER, ENCODER, GENERATOR, HEADS, PARTS, TRUNKS

_OUR_GATES = ("ratio", "shift")
_GATE_FLAGS = {
    "threshold": ("threshold", "concentration"),
    "dirichlet": ("threshold", "concentration"),
    "ratio": ("max_ratio",),
    "shift": ("change_threshold",),
}


class LimixConfig(Gated, TaskMethod.Config):
    objectives = (*TaskMethod.Config.objectives, "translation")
    takes_labels = True

    gate: str = setting(
        "threshold",
        "The rule of the authors' scripts, the paper's Dirichlet process, our ratio of "
        "losses, or our test for a shift. A list of sources takes ratio, or at --scale=auto shift, "
        "unless --threshold is given.",
        choices=GATES,
    )
    max_ratio: float = setting(
        1.6, "The ratio gate adds a component if every ratio exceeds this.", above=0
    )
    change_threshold: float = setting(
        7.0, "The shift gate adds a component beyond this many standard deviations.", above=0
    )
    concentration: float = setting(0.0, "The Dirichlet gate's concentration, a.", at_least=0)
    copy_heads: bool = setting(
        False, "Start a new component from the nearest one, not from random weights."
    )
    share_trunks: bool = setting(True, "Share the trunks, frozen after the first task.", of="model")
    student: bool = setting(True, "Without labels: train a student beside the teacher.", of="model")
    replay_images: int | None = setting(
        None,
        "Images that a reused component generates. With none, the scripts' 49,984, scaled down "
        "for a task of fewer than 50,000.",
        at_least=0,
        of="data",
    )
    lasting_adam: str = setting(
        "none",
        "Which Adam optimisers keep their moments between tasks: none, the student's, or also a "
        "reused component's.",
        choices=("none", "student", "all"),
    )

    recipe_section = "limix"
    presets = {
        "list": {"gate": "ratio"},
        "auto": {"gate": "shift"},
        # Replay does not preserve a grid's ELBO, so it is reused only for images like its own.
        "grid": {"gate": "shift", "replay_images": 0, "copy_heads": True},
        "grid|backbone": {"share_trunks": False, "student": False},
        "backbone classification": {"kl_weight": 0.1},
    }

    @property
    def unused(self) -> tuple[str, ...]:
        if self.objective == "translation":
            gating = "gate", "gate_images", "threshold", "max_ratio", "concentration"
            return *gating, "change_threshold", "student", "replay_images", "max_components"
        return ("student",) if self.objective == "classification" else ()

    def implied(self, chosen: Values) -> Values:
        gate = chosen.get("gate", self.gate)
        if "gate" not in chosen and gate in _OUR_GATES:
            gate = next((name for name, flags in _GATE_FLAGS.items() if flags[0] in chosen), gate)
        gate_flags = chosen.keys() & set().union(*_GATE_FLAGS.values())
        if gate in _GATE_FLAGS and (unused := gate_flags.difference(_GATE_FLAGS[gate])):
            raise InputError(
                f"--gate={gate} has no use for --{min(unused)}: --max_ratio is for ratio, "
                "--change_threshold for shift, --threshold for the other two, and "
                "--concentration for dirichlet"
            )
        # Any other gate, or a cap, may give a component images unlike its own.
        may_mix = gate != "shift" or self.max_components
        replay = {"replay_images": None} if may_mix and self.replay_images == 0 else {}
        return {"gate": gate, **replay}

    def warnings(self, usual: Any) -> list[str]:
        is_read = self.gate not in _OUR_GATES and "threshold" not in self.unused
        is_default = 0 < self.threshold == usual.threshold
        if is_read and is_default and self.image_size != usual.image_size:
            return [
                f"V = {self.threshold:g} is a summed error chosen for {usual.image_size}-pixel "
                "images; at this size, look at figures/gate.png and set --threshold"
            ]
        return []


class TeacherAndStudent(TaskMethod):
    Config: TypeAlias = LimixConfig
    recipe: LimixConfig
    saved = (*TaskMethod.saved, "fits", "sketches")
    fits: Sequence[list[float]] = ()
    """For the ratio gate: how well each task's component fitted the task at its end."""
    sketches: Sequence[Any] = ()
    """For the shift gate: a summary of each task's images."""

    @property
    def task_known_at_test(self) -> bool:
        """§J: a translator cannot replay without its inputs, so every task gets a component."""
        return self.network.family == "translator"

    @property
    def has_student(self) -> bool:
        return self.recipe.student and self.network.family == "vae"

    @cached_property
    def student(self) -> Component:
        return self.mixture.companions["student"]

    @property
    def unshared_parts(self) -> tuple[str, ...]:
        return HEADS if self.recipe.share_trunks else PARTS

    def trainable_parts(self, component: Component) -> tuple[str, ...]:
        return PARTS if len(self.assignments) == 1 else self.unshared_parts

    def add_component(self, parent: Component | None) -> None:
        """Adds a component and makes it the active one. The student is made with the first."""
        shared = TRUNKS if self.recipe.share_trunks else ()
        copied = set(self.unshared_parts) - {"known_classes"} if self.recipe.copy_heads else ()
        self.assignments.append(len(self.mixture.components))
        self.mixture.grow(parent, shared, copied)
        if parent is None and self.has_student:
            self.mixture.grow(self.active, shared, companion="student")

    def reuse_component(self, number: int) -> None:
        """The snapshot lets a resumed run generate the same replay again."""
        self.assignments.append(int(number))
        self.mixture.grow(self.active, ENCODER, GENERATOR + CLASSIFIER, companion="snapshot")

    def end(self, task: Examples) -> None:
        if not self.task_known_at_test:
            self.fits = [*self.fits, task_fit(self, self.active, task)]
            self.sketches = [*self.sketches, task_sketch(self, task)]
        super().end(task)

    def replay_size(self, images: int) -> int:
        chosen = self.recipe.replay_images
        return scaled_replay(images) if chosen is None else chosen

    @property
    def capacity(self) -> int:
        may_replay = len(self.assignments) > 1 and not self.task_known_at_test
        return self.largest_task + (self.replay_size(self.largest_task) if may_replay else 0)

    def models_read(self) -> list[Component]:
        return [self.student] if self.has_student else []

    def weights_to_train(self, model: Component, parts: Sequence[str]) -> dict[str, list[Variable]]:
        weights = super().weights_to_train(model, parts)
        if self.has_student:
            weights["student"] = self.student.trainable_weights_of(self.unshared_parts)
        return weights

    def optimizer_name(self, model: Component, parts: Sequence[str], objective: str) -> str:
        if objective == "student":
            return objective
        # The first task's Adam also holds the trunks, so it cannot serve a later task.
        if self.recipe.lasting_adam == "all" and parts == self.unshared_parts:
            return f"{objective} {self.mixture.place_of(model)}"
        return super().optimizer_name(model, parts, objective)

    def lasting_optimizers(self) -> list[str]:
        reusable = [f"{name} {k}" for name in self.active.objectives() for k in self.assignments]
        return [] if self.recipe.lasting_adam == "none" else ["student", *reusable]
