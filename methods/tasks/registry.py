"""The methods by the names that `--method` takes."""

from methods.tasks.limix import Limix, TranslatingLimix
from methods.tasks.task_method import TaskMethod
from methods.tasks.with_replay import Curl, Lgm, Replay
from methods.tasks.without_replay import BatchEnsemble, Finetune

METHODS: dict[str, type[TaskMethod]] = {
    "limix": Limix,
    "be": BatchEnsemble,
    "lgm": Lgm,
    "curl": Curl,
    "replay": Replay,
    "finetune": Finetune,
}

# MRGAN is replay with a GAN for its network.
CLASSIFYING: dict[str, type[TaskMethod]] = {**METHODS, "mrgan": Replay}

TRANSLATING: dict[str, type[TaskMethod]] = {"limix": TranslatingLimix, "finetune": Finetune}
