"""The methods by the names that `--method` takes."""

from methods.limix import Limix
from methods.method import Method
from methods.with_replay import Curl, Lgm, Replay
from methods.without_replay import BatchEnsemble, Finetune

METHODS: dict[str, type[Method]] = {
    "limix": Limix,
    "be": BatchEnsemble,
    "lgm": Lgm,
    "curl": Curl,
    "replay": Replay,
    "finetune": Finetune,
}
