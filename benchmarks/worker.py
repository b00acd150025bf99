"""Keeps one contender ready in its own environment: python -m benchmarks.worker MODULE WORKLOAD.

For each line that it reads, it prints the milliseconds of a step or an image.
"""

import sys
import time
from importlib import import_module

from benchmarks.workloads import WORKLOADS, Work


def milliseconds(work: Work) -> float:
    started, count = time.perf_counter(), 0
    while time.perf_counter() - started < 1:
        count += work()
    return 1000 * (time.perf_counter() - started) / count


def main(module: str, workload: str, *options: str) -> None:
    work = import_module(f"benchmarks.{module}").prepare(WORKLOADS[workload], *options)
    work()  # Compiles.
    for _ in sys.stdin:
        print(milliseconds(work), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
