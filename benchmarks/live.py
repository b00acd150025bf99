"""Times one call of `partial_fit` for ER on ten MNIST images, beside PyTorch and scikit-learn.

Each contender has two hidden layers of 400, SGD, and ten replayed images from a reservoir of 2,000.
With --images, it instead follows our time and memory along a long stream.
"""

import argparse
import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median

import numpy as np

BATCH, MEMORY, RATE = 10, 2000, 0.05
_WARM_UP, _CALLS = 300, 1500
Learn = Callable[[np.ndarray, np.ndarray], object]


def ours() -> Learn:
    import lifelong_vae

    return lifelong_vae.Model(
        method="er", classifier_layers="dense_400", memory_budget=MEMORY, learning_rate=RATE
    ).partial_fit


def with_replay(step: Learn) -> Learn:
    """Adds what ER does beside its step, in plain NumPy."""
    images, labels = np.zeros((MEMORY, 28, 28), np.uint8), np.zeros(MEMORY, np.int64)
    rng, seen = np.random.default_rng(0), 0

    def learn(x: np.ndarray, y: np.ndarray) -> None:
        nonlocal seen
        rows = rng.choice(min(seen, MEMORY), min(seen, BATCH), replace=False)
        inputs = np.concatenate([x, images[rows]]).reshape(-1, 784) / np.float32(255)
        step(inputs, np.concatenate([y, labels[rows]]))
        numbers = seen + np.arange(len(x))
        slots = np.where(numbers < MEMORY, numbers, rng.integers(numbers + 1))
        is_kept, seen = slots < MEMORY, seen + len(x)
        images[slots[is_kept]], labels[slots[is_kept]] = x[is_kept], y[is_kept]

    return learn


def pytorch() -> Learn:
    import torch

    from benchmarks.online_torch import network

    model = network()
    optimizer = torch.optim.SGD(model.parameters(), RATE)

    def step(x: np.ndarray, y: np.ndarray) -> None:
        optimizer.zero_grad()
        logits = model(torch.from_numpy(x))
        torch.nn.functional.cross_entropy(logits, torch.from_numpy(y)).backward()
        optimizer.step()

    return with_replay(step)


def scikit_learn() -> Learn:
    from sklearn.neural_network import MLPClassifier

    model = MLPClassifier((400, 400), solver="sgd", learning_rate_init=RATE, momentum=0, alpha=0)
    return with_replay(lambda x, y: model.partial_fit(x, y, classes=np.arange(10)))


def milliseconds(learn: Learn, x: np.ndarray, y: np.ndarray, calls: int) -> float:
    """The mean time of a call, so that occasional slow calls count too."""
    started = time.perf_counter()
    for row in np.arange(calls) * BATCH % len(x):
        learn(x[row : row + BATCH], y[row : row + BATCH])
    return 1000 * (time.perf_counter() - started) / calls


def race(contenders: dict[str, tuple[str, str, str]], path: Path, rounds: int) -> None:
    times: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(rounds):
        for name, (python, function, backend) in contenders.items():
            command = [python, "-m", "benchmarks.live", "--worker", function, str(path)]
            environment = os.environ | {"KERAS_BACKEND": backend}
            times[name].append(float(subprocess.check_output(command, env=environment)))
    torch, sklearn = median(times["bare PyTorch"]), median(times["scikit-learn"])
    print(f"{'':18}{'ms a call':>10}{'/ PyTorch':>11}{'/ scikit-learn':>16}")
    for name, taken in times.items():
        middle = median(taken)
        print(f"{name:18}{middle:10.2f}{middle / torch:11.2f}{middle / sklearn:16.2f}")


def follow(path: Path, images: int) -> None:
    """At each tenth, the model takes turns with a young one, so that a busy machine cancels out."""
    learn, young = ours(), ours()
    with np.load(path) as arrays:
        x, y = arrays["x"], arrays["y"]
    milliseconds(young, x, y, _WARM_UP)
    for tenth in range(1, 11):
        milliseconds(learn, x, y, images // 10 // BATCH)
        turns = [milliseconds(learn, x, y, 20) / milliseconds(young, x, y, 20) for _ in range(9)]
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        figures = f"{median(turns):5.2f} of a young model's time, {peak:,.0f} MiB"
        print(f"{tenth * images // 10:10,} images: {figures}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.live", description=__doc__)
    parser.add_argument("--peers", help="a Python that has PyTorch and scikit-learn")
    parser.add_argument("--jax", help="a Python that has our JAX requirements")
    parser.add_argument("--images", type=int)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--data_dir", type=Path, default=Path("datasets"))
    parser.add_argument("--worker", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.worker:
        function, path = options.worker
        with np.load(path) as arrays:
            x, y = arrays["x"], arrays["y"]
        milliseconds(learn := globals()[function](), x, y, _WARM_UP)
        print(milliseconds(learn, x, y, _CALLS))
        return
    from lifelong_vae.data.selection import Selection
    from lifelong_vae.data.tasks import load_tasks

    (mnist,) = load_tasks(["mnist"], Selection(28, channels=1), options.data_dir, download=True)
    contenders = {
        "bare PyTorch": (options.peers or sys.executable, "pytorch", ""),
        "scikit-learn": (options.peers or sys.executable, "scikit_learn", ""),
        "ours, TensorFlow": (sys.executable, "ours", "tensorflow"),
        **({"ours, JAX": (options.jax, "ours", "jax")} if options.jax else {}),
    }
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "mnist.npz")
        np.savez(path, x=mnist.train.pixels[..., 0], y=np.asarray(mnist.train.labels, np.int64))
        if options.images:
            follow(path, options.images)
        else:
            race(contenders, path, options.rounds)


if __name__ == "__main__":
    main()
