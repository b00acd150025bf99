"""Writes a run's history to `log.jsonl` and to TensorBoard as it happens."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from tensorboard.summary import Writer

from experiments.run_folder import RunFolder
from methods.method import Record

_POSITIONS = ("event", "stage", "epoch", "updates")


@contextmanager
def logging_to(folder: RunFolder, history: list[Record]) -> Iterator[Callable[[Record], None]]:
    """Starts again from `history`, since a killed run logged more than its checkpoint holds."""
    folder.clear_events()
    board = Writer(str(folder.events))
    with folder.log.open("w", buffering=1, encoding="utf-8") as lines:

        def write(record: Record) -> None:
            lines.write(json.dumps(record) + "\n")
            for tag, value in _scalars(record):
                board.add_scalar(f"{record['event']}/{tag}", value, record["updates"])

        try:
            for record in history:
                write(record)
            yield write
        finally:
            board.close()


def _scalars(record: Record) -> Iterator[tuple[str, float]]:
    for name, value in record.items():
        if isinstance(value, list):
            yield from ((f"{name}/{number}", float(each)) for number, each in enumerate(value))
        elif name not in _POSITIONS:
            yield name, float(value)
