"""The one switch between the code that a GPU runs and the code that a CPU runs.

On the GPU's path, XLA compiles whole chunks of steps, and batches follow the device's memory.
`--jit_compile=on` takes that path on any device, so all of it can be tested without a GPU.
No other code may ask which kind of device it has in order to choose what to run.
"""

from collections.abc import Iterator
from contextlib import contextmanager

ASSUMED_MEMORY = 4 * 2**30
"""Bytes, for a CPU on this path, and for a card whose size the driver does not tell."""

_memory = 0


def take(is_taken: bool, card_memory: int = 0) -> None:
    """It holds for whatever is compiled from now on."""
    global _memory
    _memory = (card_memory or ASSUMED_MEMORY) if is_taken else 0


@contextmanager
def chosen(is_taken: bool, card_memory: int = 0) -> Iterator[None]:
    """As `take`, for a while."""
    usual = _memory
    take(is_taken, card_memory)
    try:
        yield
    finally:
        take(usual > 0, usual)


def is_taken() -> bool:
    return _memory > 0


def memory() -> int:
    """The device's memory in bytes, or 0 on the CPU's path, where only the host's counts."""
    return _memory
