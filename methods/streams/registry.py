"""The methods by the names that `--method` takes."""

from methods.streams.buffers import Finetune, Random, Recent, Reservoir
from methods.streams.experts import CnDpm, Limix
from methods.streams.ocm import DynamicOcm, Ocm
from methods.streams.shift import Shift
from methods.streams.stream_method import StreamMethod

METHODS: dict[str, type[StreamMethod]] = {
    "ocm": Ocm,
    "dynamic_ocm": DynamicOcm,
    "random": Random,
    "reservoir": Reservoir,
    "recent": Recent,
    "finetune": Finetune,
    "limix": Limix,
    "cndpm": CnDpm,
    "shift": Shift,
}
