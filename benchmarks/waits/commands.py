"""The waits of the scripts, from launch to exit."""

import json
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from benchmarks.waits import inputs
from benchmarks.waits.measuring import Cost, Row, cost_of_command

ROOT = Path(__file__).parents[2]
Words = Callable[[int], str]
"""Gives a command at one size. A command writes to `{out}`, and `{run}` is what ours wrote."""


@dataclass(frozen=True)
class Peers:
    python: str | None
    """A Python that has PyTorch and Avalanche."""
    jax: str | None
    release: Path | None
    """A checkout of an earlier version, which runs the same commands."""


@dataclass(frozen=True)
class Wait:
    name: str
    size: int
    grows: str
    command: Words
    peers: dict[str, Words] = field(default_factory=dict)
    """Commands that do the same job. Those that name PyTorch run in the peers' Python."""
    setup: Words | None = None
    backend: str = "tensorflow"
    is_in_release: bool = True
    has_measures: bool = False
    """Whether it is also timed with `--measure_points=0`."""


def waits(folder: Path) -> list[Wait]:
    source = partial(inputs.source, folder)

    def tasks(count: int, images: int = 200, classes: int = 10) -> str:
        return ",".join(source(images, classes, 16, 3, seed) for seed in range(count))

    def limix(script: str, sources: str) -> str:
        flags = "--scale=small --epochs=2 --image_size=16 --threshold=0 --test_images=none"
        return f"{script} --tasks={sources} {flags} --train_images=none --run_dir={{out}}"

    def stream(path: str, flags: str) -> str:
        flags += " --train_images=none --test_images=none --run_dir={out}"
        return f"train_ocm.py --stream={path} {flags}"

    def online(method: str, images: int, classes: int = 10) -> str:
        flags = f"--method={method} --objective=classification --scale=small --min_updates=0"
        return stream(source(images, classes) + ("+together=2" if classes == 10 else ""), flags)

    def beside_pytorch(method: str, backend: str = "tensorflow") -> Wait:
        name = f"`train_ocm.py`, `{method}`" + (" on JAX" if backend == "jax" else "")
        peer = {"PyTorch": lambda n: f"-m benchmarks.online_torch {method} {source(n)}"}
        command = partial(online, method)
        return Wait(name, 5000, "images", command, peer, backend=backend, has_measures=True)

    def srda(images: int, classes: int) -> str:
        flags = "--method=srda --objective=classification --patches=256 --batch_size=250"
        return stream(source(images, classes, 32, 3), flags)

    def ocm(images: int) -> str:
        flags = "--method=ocm --scale=paper --draws=1 --steps_per_batch=400 --test_draws=20"
        return stream(source(images), flags)

    def sweep(runs: int) -> str:
        flags = f"--methods=er,finetune --seeds={runs // 2} --scale=tiny --runs_dir={{out}}"
        return f"compare.py --stream={source(500)}+together=2 --objective=classification {flags}"

    def report(runs: int) -> str:
        for run in sorted((ROOT / "results").glob("*/*/metrics.json"))[:: 250 // runs][:runs]:
            copy = folder / f"report-{runs}" / f"{run.parts[-3]}-{run.parent.name}"
            shutil.copytree(run.parent, copy, dirs_exist_ok=True)
        return f"reproduce.py --report_only --runs_dir={folder / f'report-{runs}'}"

    generator = "--scale=auto --steps_per_batch=2"
    return [
        Wait(
            "`train_unsupervised.py`, LIMix",
            *(500, "images a task", lambda n: limix("train_unsupervised.py", tasks(2, n))),
        ),
        Wait(
            "`train_unsupervised.py`, LIMix",
            *(2, "tasks and components", lambda n: limix("train_unsupervised.py", tasks(n))),
        ),
        Wait(
            "`train_supervised.py`, LIMix",
            *(10, "classes", lambda n: limix("train_supervised.py", tasks(2, 500, n))),
        ),
        Wait(
            "`train_ocm.py`, OCM",
            *(640, "images", ocm),
            {"the authors' style": lambda n: "-m benchmarks.authors_style {updates}"},
            has_measures=True,
        ),
        Wait(
            "`train_ocm.py`, `shift` with a flow",
            *(320, "images", lambda n: stream(source(n, 10, 32, 3), generator)),
            is_in_release=False,
            has_measures=True,
        ),
        *map(beside_pytorch, ("er", "mir")),
        beside_pytorch("er", "jax"),
        Wait(
            "`train_ocm.py`, `er`", 100, "classes", partial(online, "er", 50_000), has_measures=True
        ),
        Wait("`train_ocm.py`, `srda`", 2000, "images", lambda n: srda(n, 10), has_measures=True),
        Wait("`train_ocm.py`, `srda`", 20, "classes", partial(srda, 4000), has_measures=True),
        Wait(
            "`evaluate.py`",
            *(2, "tasks and components", lambda _: "evaluate.py {run}"),
            setup=lambda n: limix("train_unsupervised.py", tasks(n)),
        ),
        Wait(
            "`compare.py`",
            *(2, "tiny runs", sweep),
            {"importing TensorFlow for each": lambda n: f"-m benchmarks.waits.imports {n}"},
        ),
        Wait("`reproduce.py --report_only`", 25, "runs", report),
    ]


def rows(peers: Peers, only: list[str]) -> Iterator[Row]:
    launched = set()
    with tempfile.TemporaryDirectory() as folder:
        for wait in waits(Path(folder)):
            grows = f"{wait.size:,} {wait.grows}"
            is_chosen = any(part in f"{wait.name}: {grows}" for part in only)
            if is_chosen and (peers.jax or wait.backend != "jax"):
                if (kind := (wait.backend, *wait.peers)) not in launched:
                    launched.add(kind)
                    _costs(wait, wait.size, peers)  # A Python's first launch compiles its bytecode.
                (usual, first), (tenfold, second) = (
                    _costs(wait, size, peers) for size in (wait.size, 10 * wait.size)
                )
                others = tuple((name, first[name], second[name]) for name in first)
                yield Row(wait.name, grows, usual, tenfold, peers=others)


def _costs(wait: Wait, size: int, peers: Peers) -> tuple[Cost, dict[str, float]]:
    """Our cost, and each peer's seconds."""
    python = str(peers.jax) if wait.backend == "jax" else sys.executable
    with tempfile.TemporaryDirectory() as folder:

        def run(
            start: list[str], words: Words, out: str, root: Path = ROOT, **names: object
        ) -> Cost:
            filled = words(size).format(out=Path(folder, out), **names).split()
            return cost_of_command([*start, *filled], root, wait.backend)

        def of_version(start: list[str], name: str, root: Path) -> Cost:
            if wait.setup:
                run([python], wait.setup, name, root)
            return run(start, wait.command, name, root, run=Path(folder, name))

        # A sweep's arithmetic is in other processes, JAX's is asynchronous, and a report has none.
        is_watched = wait.backend != "jax" and ("train_" in wait.name or wait.setup)
        start = [python, *(["-m", "benchmarks.waits.measuring"] if is_watched else [])]
        ours, seconds = of_version(start, "ours", ROOT), {}
        metrics = Path(folder, "ours", "metrics.json")
        updates = json.loads(metrics.read_bytes())["updates"] if metrics.exists() else 0
        for name, words in wait.peers.items():
            if peer := peers.python if name == "PyTorch" else python:
                seconds[name] = run([peer], words, "peer", updates=updates).seconds
        if wait.has_measures:
            plain = run([python], lambda n: f"{wait.command(n)} --measure_points=0", "plain")
            seconds["no measures"] = plain.seconds
        if peers.release and wait.is_in_release:
            seconds[peers.release.name] = of_version([python], "release", peers.release).seconds
    return ours, seconds
