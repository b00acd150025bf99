"""Prints the seconds that another library takes for one of `Model`'s waits: PEER WAIT FILE.npz."""

import sys
import time
from collections.abc import Callable

import numpy as np

from benchmarks.live import BATCH, RATE, with_replay


def scikit_learn(wait: str, x: np.ndarray, y: np.ndarray) -> Callable[[], object]:
    """The same layers and replay as `er`. The first 1,000 images only start the model."""
    from sklearn.neural_network import MLPClassifier

    model = MLPClassifier((400, 400), solver="sgd", learning_rate_init=RATE, momentum=0, alpha=0)
    classes = np.unique(y)
    step = with_replay(lambda rows, labels: model.partial_fit(rows, labels, classes=classes))

    def learn(x: np.ndarray, y: np.ndarray) -> None:
        for row in range(0, len(x), BATCH):
            step(x[row : row + BATCH, ..., 0], y[row : row + BATCH])

    learn(x[:1000], y[:1000])
    x, y = x[1000:], y[1000:]
    if "predict" in wait:
        return lambda: model.predict(x.reshape(len(x), -1) / np.float32(255))
    return lambda: learn(x, y)


def avalanche(wait: str, x: np.ndarray, y: np.ndarray) -> Callable[[], object]:
    """Its strategy's own updates, without a data loader or a feature extractor around them."""
    import torch
    from avalanche.training import StreamingLDA

    rows, labels = torch.from_numpy(x), torch.from_numpy(y)

    def call() -> object:
        model = StreamingLDA(
            slda_model=torch.nn.Identity(),
            criterion=torch.nn.CrossEntropyLoss(),
            input_size=x.shape[1],
            num_classes=len(np.unique(y)),
            evaluator=None,
        )
        for row, label in zip(rows, labels, strict=True):
            model.fit(row[None], label[None])
        return model.predict(rows[:100])

    return call


def main(peer: str, wait: str, path: str) -> None:
    with np.load(path) as arrays:
        call = (avalanche if peer == "Avalanche" else scikit_learn)(wait, arrays["x"], arrays["y"])
    calls, started = 0, time.perf_counter()
    while time.perf_counter() - started < 1:
        call()
        calls += 1
    print((time.perf_counter() - started) / calls)


main(*sys.argv[1:])
