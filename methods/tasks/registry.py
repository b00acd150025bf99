"""The methods by the names that `--method` takes."""

from methods.tasks.limix import Limix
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
