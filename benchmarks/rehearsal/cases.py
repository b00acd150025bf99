"""The runs of the rehearsal."""

import importlib.util
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

from lifelong_vae.building.resolve import resolve
from lifelong_vae.building.scripts import SCRIPTS
from lifelong_vae.experiments.options import Places
from lifelong_vae.experiments.settings import Settings
from lifelong_vae.methods.registries import STREAM_METHODS, TASK_METHODS
from lifelong_vae.reproduction.plan import Planner, table_names

IMAGES = 40
"""The number of training images in each source of a short run."""


class Case(NamedTuple):
    name: str
    settings: Settings
    longer: Settings | None = None
    """The same run with twice the steps, which must compile nothing more."""


# Each method takes those of these that it reads. They make every mixture grow, and then reuse.
_SMALL_AND_GROWING: dict[str, Any] = {
    "scale": "tiny",
    "image_size": 12,
    "batch_size": 8,
    "train_images": IMAGES,
    "test_images": 20,
    "max_components": 2,
    "extractor": "none",
    "measure_points": 2,
    "memory_budget": None,
    "short_term_size": 12,
    "long_term_size": 24,
    "gate_images": 16,
    "points": 4,
    "threshold": 0.0,
    "expansion_threshold": 0.0,
    "log_concentration": 1e3,
    "change_threshold": 0.01,
    "trial_images": 8,
}
_FLOW: dict[str, Any] = {"prior": "flow", "conditional": True, "flow_width": 4}
_PAIRS = "maps,facades,edges2shoes"
_TASKS = "mnist,fashion_mnist,mnist+mirror"
_STREAM = "mnist+together=5,fashion_mnist+shuffle"


def case(objective: str, method: str, on_tasks: bool = False, **flags: Any) -> Case:
    """Uses a dense network, which compiles most quickly, unless the flags name another."""
    kind = {"reconstruction": "unsupervised", "translation": "supervised"}.get(objective)
    script = SCRIPTS[kind or ("supervised" if on_tasks else "stream")]
    chosen: dict[str, Any] = {"objective": objective, "method": method}
    if script.kind == "stream":
        chosen |= {"stream": _STREAM}
    else:
        chosen |= {"tasks": _PAIRS if objective == "translation" else _TASKS, "epochs": 1}
    read = script.settings(chosen).in_effect
    values = _SMALL_AND_GROWING | ({} if "backbone" in flags else _dense(objective, method))
    values = {name: value for name, value in values.items() if name in read}
    if "threshold" in values:
        values.pop("change_threshold", None)
    settings = resolve(script, **chosen | values | flags)
    name = " ".join(
        [script.sources_flag, objective, method, *map("{0[0]}={0[1]}".format, flags.items())]
    )
    if script.kind == "stream":
        return Case(name, settings, replace(settings, train_images=2 * IMAGES))
    return Case(name, settings, replace(settings, epochs=2 * settings.epochs))


def _dense(objective: str, method: str) -> dict[str, str]:
    if objective == "translation":
        return {}
    has_hidden_layers = not issubclass(STREAM_METHODS.get(method, object), STREAM_METHODS["slda"])
    return {"network": "grey"} | ({"classifier_layers": "dense_100"} if has_hidden_layers else {})


def quick() -> list[Case]:
    """One method for each way of feeding a step, and one of each other kind of program."""
    return [
        case("reconstruction", "limix"),
        case("classification", "replay", on_tasks=True, cosine_decay=True),
        case("classification", "ewc", on_tasks=True),
        case("density", "dynamic_ocm"),
        case("generation", "shift", network="grey_grid", width=1 / 64, **_FLOW),
        case("classification", "derpp"),
        case("classification", "gss", deterministic=True),
        case("classification", "srda", backbone="patches", patches=4),
    ]


def everything() -> list[Case]:
    methods = [
        case(objective, name, on_tasks=registry is TASK_METHODS)
        for registry in (TASK_METHODS, STREAM_METHODS)
        for name, method in registry.items()
        for objective in method.Config.objectives
    ]
    narrow: dict[str, Any] = {"width": 1 / 64}
    variants = [
        case("reconstruction", "limix", network="convolutional", **narrow),
        case("reconstruction", "limix", network="grid", likelihood="calibrated", **narrow),
        case("reconstruction", "limix", network="grid", **narrow, **_FLOW),
        case("density", "shift", prior="fitted"),
        case("reconstruction", "limix", deterministic=True),
        case("classification", "limix", on_tasks=True, classifier="cvae"),
        case("classification", "replay", on_tasks=True, analysis=True),
        case("density", "ocm", bound="iwae", draws=2, transfer=True),
        case("generation", "ocm", precision="mixed_bfloat16", extractor="random"),
        case("classification", "gdumb", augment=True),
        case("classification", "er", classifier_layers="resnet", classifier_width=0.1),
        case("classification", "er", backbone="patches", patches=4),
        case("classification", "limix", on_tasks=True, backbone="patches", patches=4),
        case(
            "classification",
            "limix",
            on_tasks=True,
            network="convolutional",
            classifier_layers="pooled_2",
            classifier_width=1 / 64,
            **narrow,
        ),
    ]
    if importlib.util.find_spec("keras_hub"):
        hub = ("hf://timm/resnet18.a1_in1k", "hf://facebook/dinov2-small")
        variants += [case("classification", "slda", backbone=name) for name in hub]
    return list({run.name: run for run in (*methods, *quick(), *variants)}.values())


def tables() -> list[Case]:
    """The runs of `reproduce.py --quoted`, unchanged, and so at one length only."""
    planner = Planner("tiny", Places(), Places.data_dir, quoted=True)
    planned = planner.plan(table_names(["all"]), 1, ())
    return [Case(run.command.removeprefix("python "), run.settings) for run in planned]


SUITES: dict[str, Callable[[], list[Case]]] = {"quick": quick, "all": everything, "tables": tables}
