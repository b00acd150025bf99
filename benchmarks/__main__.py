"""Times our training and scoring beside other ways to do the same: `make bench`."""

import argparse
import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from statistics import median
from typing import NamedTuple

from benchmarks.workloads import WORKLOADS
from lifelong_vae.devices import startup


class Contender(NamedTuple):
    module: str
    backend: str | None = None
    """If None, the contender uses this command's backend."""
    options: tuple[str, ...] = ()


CONTENDERS = {
    "authors' style": Contender("authors_style", "tensorflow"),
    "PyTorch": Contender("eager_torch", "torch"),
    "ours, TensorFlow": Contender("ours", "tensorflow"),
    "ours, JAX": Contender("ours", "jax"),
    "ours, bfloat16": Contender("ours", options=("mixed_bfloat16",)),
    "limit": Contender("limit"),
}


def entrants(workload: str, device: startup.Device, bfloat16: bool) -> list[str]:
    convolutional = WORKLOADS[workload].later_task  # Only LIMix has convolutions.
    unfit_backends = {
        "tensorflow": device.backend == "jax",
        # XLA's convolutions take minutes on a CPU.
        "jax": convolutional and not device.is_gpu,
    }
    left_out = {"limit": device.is_gpu} | ({} if bfloat16 else {"ours, bfloat16": True})
    return [
        name
        for name, contender in CONTENDERS.items()
        if not left_out.get(name, unfit_backends.get(contender.backend or device.backend))
    ]


def race(workload: str, names: list[str], peers: str, rounds: int) -> None:
    """Each contender waits in a process of its own, and they take turns. The first has speed 1."""
    times: dict[str, list[float]] = {name: [] for name in names}
    with ExitStack() as stack:
        workers = {
            name: stack.enter_context(_worker(CONTENDERS[name], workload, peers)) for name in names
        }
        for worker in workers.values():
            next(worker)  # The others may still be compiling.
        for _ in range(rounds):
            for name, worker in workers.items():
                times[name].append(next(worker))
    print(f"\n{workload:18}{'ms':>9}{'least':>9}{'most':>9}{'speed':>7}")
    for name, taken in times.items():
        speed = median(times[names[0]]) / median(taken)
        numbers = f"{median(taken):9.3f}{min(taken):9.3f}{max(taken):9.3f}{speed:7.2f}"
        print(f"{name:18}{numbers}", flush=True)


@contextmanager
def _worker(contender: Contender, workload: str, peers: str) -> Iterator[Iterator[float]]:
    python = peers if contender.backend in ("jax", "torch") else sys.executable
    command = [python, "-m", "benchmarks.worker", contender.module, workload]
    environment = {"KERAS_BACKEND": contender.backend or startup.chosen_backend()}
    with subprocess.Popen(
        [*command, *contender.options],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        env=os.environ | environment,
    ) as process:

        def timings() -> Iterator[float]:
            assert process.stdout is not None
            while True:
                print(file=process.stdin, flush=True)
                yield float(process.stdout.readline())

        yield timings()


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=WORKLOADS, default=WORKLOADS)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--peers", required=True, help="a Python that has JAX and PyTorch")
    parser.add_argument("--bfloat16", action="store_true", help="the device computes in it")
    options = parser.parse_args()
    device = startup.start()
    startup.announce(device)
    for workload in options.only:
        race(workload, entrants(workload, device, options.bfloat16), options.peers, options.rounds)


main()
