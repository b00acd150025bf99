"""From a new model's flags and its first batch to its settings. It loads no backend until then."""

from typing import TYPE_CHECKING, Any

from lifelong_vae.building import auto
from lifelong_vae.building.resolve import resolve
from lifelong_vae.building.scripts import STREAM, SUPERVISED, UNSUPERVISED, Script
from lifelong_vae.data.errors import InputError, warn
from lifelong_vae.data.labels import ARRAYS
from lifelong_vae.data.readers.vectors import column_names, given_inputs
from lifelong_vae.devices import startup
from lifelong_vae.experiments.flags import Unknown, Values
from lifelong_vae.experiments.options import Execution
from lifelong_vae.live.inputs import first_look

if TYPE_CHECKING:
    from lifelong_vae.live.live_learner import LiveLearner

_KINDS = ("stream", "tasks")
_OF_A_RUN = {"run_dir": "save", "overwrite": "save", "continue_from": "load"}
_OF_A_DATA_SET = ("train_images", "test_images", "validation", "analysis", "data_dir", "download")


def checked_flags(kind: str, flags: Values) -> dict[str, Any]:
    """Finds every fault that needs no data, and leaves out the flags that are about a data set."""
    if kind not in _KINDS:
        raise Unknown("kind", kind, _KINDS)
    if for_runs := sorted(flags.keys() & _OF_A_RUN.keys()):
        raise InputError(f"a Model in memory has no {for_runs[0]}; use {_OF_A_RUN[for_runs[0]]}")
    script = script_for(kind, flags, has_labels=True)
    if not script.is_named(flags) or set(_KINDS) - {script.sources_flag} & flags.keys():
        raise InputError(
            "a Model reads no source. Hand the data to partial_fit or fit, or call train; "
            f"{script.sources_flag}= may only name an experiment, whose recipe it then takes"
        )
    known = script.flags()
    of_data = {name for name, flag in known.items() if flag.metadata.get("of") == "data"}
    ignored = flags.keys() & {*of_data, *_OF_A_DATA_SET}
    if script is STREAM and flags.get("min_updates"):  # It is shared out over a known length.
        ignored.add("min_updates")
    for name in sorted(ignored):
        warn(f"a Model learns all that it is handed, so it has no use for {name}")
    flags = {name: value for name, value in flags.items() if name not in ignored}
    if unknown := flags.keys() - known.keys():
        raise InputError(f"there is no setting called {min(unknown)}")
    rough = {script.sources_flag: ARRAYS, "scale": "auto", "data_shape": (1, 32, 3), **flags}
    settings = script.settings(auto.with_kind_of_model(script, rough))
    if getattr(settings, "needs_boundaries", False) and kind == "stream":
        raise InputError(
            f'{settings.method} needs task boundaries. With kind="tasks", each batch is one task'
        )
    return flags


def script_for(kind: str, flags: Values, has_labels: bool) -> Script:
    """A stream method that needs boundaries learns tasks too."""
    method: Any = flags.get("method")
    needs_tasks = method in STREAM.methods and STREAM.methods[method].Config.needs_boundaries
    if kind == "stream" or (needs_tasks and method not in SUPERVISED.methods):
        return STREAM
    classifies = has_labels and "classification" in SUPERVISED.config_of(method).objectives
    objective = flags.get("objective", "classification" if classifies else "reconstruction")
    return UNSUPERVISED if objective == "reconstruction" else SUPERVISED


def started(kind: str, flags: Values, execution: Execution, x: Any, y: Any) -> "LiveLearner":
    """An untrained model that is fitted to this batch. With labels, it classifies by default."""
    script = script_for(kind, flags, y is not None)
    inputs = flags.get("inputs") or given_inputs(x)
    shape, conventions = first_look(x, inputs)
    chosen = {script.sources_flag: ARRAYS, "scale": "auto", **flags}
    chosen |= {"inputs": inputs, "data_shape": tuple(shape)}
    if y is not None and "classification" in script.config_of(flags.get("method")).objectives:
        chosen.setdefault("objective", "classification")
    settings = resolve(script, **chosen)
    if script is STREAM:
        unset = {name: value for name, value in settings.live_defaults.items() if name not in flags}
        settings = script.settings({**settings.stored, **unset, "min_updates": 0})

    device = startup.start(settings.deterministic, execution.jit_compile, execution.eager)
    if device.trouble:
        warn(device.trouble)
    from lifelong_vae.building.build import backbone_for
    from lifelong_vae.live.live_learner import LiveLearner
    from lifelong_vae.models.novelty.detector import NoveltyDetector
    from lifelong_vae.runs import configuration

    config = configuration.of_code(settings, device)
    config["sources"] = {ARRAYS: {"kind": ARRAYS, "summary": ""}}
    live = LiveLearner(settings, config, conventions, backbone_for(settings), None)
    if settings.has_vectors:
        live.backbone.columns = column_names(x)
    if settings.objective != "translation":
        live.detector = NoveltyDetector(live.read.shape)
    return live
