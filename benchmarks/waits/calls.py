"""The waits of `Model`'s methods, in this process."""

import subprocess
import tempfile
from collections.abc import Callable, Iterator
from functools import cache, partial
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

import lifelong_vae
from benchmarks.waits import inputs
from benchmarks.waits.commands import ROOT, Peers
from benchmarks.waits.measuring import Arithmetic, Row, cost_of_call
from lifelong_vae import Model

Call = Callable[[int], Callable[[], object]]
"""Prepares a call at one size."""
_QUICKLY: dict[str, Any] = {"kind": "tasks", "objective": "reconstruction", "epochs": 1}


def photographs(number: int, seed: int = 0) -> np.ndarray:
    return inputs.images(number, 10, 32, 3, seed)[0]


@cache
def generator(components: int) -> Model:
    """Each of these tasks is too small for LIMix to reuse a component."""
    return Model(**_QUICKLY).fit(photographs(64, seed) for seed in range(components))


@cache
def classifier(method: str, classes: int) -> Model:
    flags: dict[str, Any] = {"classifier_layers": "dense_400"} if method == "er" else {}
    x, y = inputs.images(1000, classes, *((28, 1) if method == "er" else (32, 3)))
    return Model(method=method, **flags).partial_fit(x, y)


def questions(folder: Path) -> Iterator[tuple[str, int, str, Call]]:
    """Each wait's name, its usual size, what that counts, and its call."""

    def of_generator(name: str, components: int, images: int) -> Callable[[], object]:
        model, x = generator(components), photographs(max(2, images))
        arguments: dict[str, Callable[[], list[Any]]] = {
            "decode": lambda: [model.encode(x[:images])],
            "sample": lambda: [images],
            "interpolate": lambda: [x[0], x[1], max(2, images)],
        }
        return partial(getattr(model, name), *arguments.get(name, lambda: [x[:images]])())

    names = "route", "encode", "decode", "reconstruct", "score", "novelty", "sample", "interpolate"
    for name in names:
        yield f"`{name}`, one image", 2, "components", partial(of_generator, name, images=1)
        yield f"`{name}`", 64, "images", partial(of_generator, name, 2)

    def of_classifier(method: str, name: str, classes: int, images: int) -> Callable[[], object]:
        model = classifier(method, classes)
        _, side, channels = model.image_shape
        x, y = inputs.images(images, classes, side, channels, seed=1)
        return partial(getattr(model, name), x, *([y] if name == "partial_fit" else []))

    for method, name in [(a, b) for a in ("er", "srda") for b in ("predict", "partial_fit")]:
        call = partial(of_classifier, method, name)
        yield f"`{name}`, `{method}`, one image", 10, "classes", partial(call, images=1)
        yield f"`{name}`, `{method}`", 200, "images", partial(call, 10)

    def new_task(components: int) -> Callable[[], object]:
        generator(components).save(folder / "grown")
        model, seeds = lifelong_vae.load(folder / "grown"), count(100)
        return lambda: model.partial_fit(photographs(64, next(seeds)))

    def load(components: int) -> Callable[[], object]:
        generator(components).save(folder / "loaded")
        return partial(lifelong_vae.load, folder / "loaded")

    numbers = count()
    yield "`partial_fit`, a new component", 2, "components", new_task
    yield "`save`", 2, "components", lambda n: partial(generator(n).save, folder / "saved")
    yield "`load`", 2, "components", load
    yield (
        *("`export`", 2, "components"),
        lambda n: lambda: generator(n).export(folder / f"export-{next(numbers)}"),
    )
    yield "`partial_fit`, `slda`", 2000, "vectors", slda


def slda(vectors: int) -> Callable[[], object]:
    """A new model learns batches of 100, and then predicts."""
    x, y = inputs.vectors(vectors)
    batches = list(zip(np.split(x, vectors // 100), np.split(y, vectors // 100), strict=True))
    return lambda: Model(method="slda", inputs="vectors").fit(batches).predict(x[:100])


def rows(peers: Peers, only: list[str]) -> Iterator[Row]:
    measure = partial(cost_of_call, arithmetic=Arithmetic())
    with tempfile.TemporaryDirectory() as folder:
        for name, size, what, prepare in questions(Path(folder)):
            if any(part in f"{name}: {size:,} {what}" for part in only):
                (first, usual), (_, tenfold) = (
                    (measure(call), measure(call, seconds=1))
                    for call in map(prepare, (size, 10 * size))
                )
                others = tuple(_of_peers(name, size, what, peers, Path(folder)))
                yield Row(name, f"{size:,} {what}", usual, tenfold, first.seconds, others)


def _of_peers(
    name: str, size: int, what: str, peers: Peers, folder: Path
) -> Iterator[tuple[str, float, float]]:
    def seconds(peer: str, size: int) -> float:
        classes, images = (size, 1) if what == "classes" else (10, size)
        x, y = inputs.vectors(size) if what == "vectors" else inputs.images(1000 + images, classes)
        np.savez(path := folder / "peer.npz", x=x, y=y)
        command = [str(peers.python), "-Wignore", "-m", "benchmarks.waits.peers"]
        command += [peer, name, str(path)]
        return float(subprocess.check_output(command, cwd=ROOT).split()[-1])

    for peer, method in (("scikit-learn", "`er`"), ("Avalanche", "`slda`")):
        if peers.python and method in name:
            yield peer, seconds(peer, size), seconds(peer, 10 * size)
