"""What the scripts do: read flags, start the backend, and end any failure in one message.

Each command's docstring is its usage text.
"""

import io
import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from lifelong_vae.building.scripts import STREAM, SUPERVISED, UNSUPERVISED, Script
from lifelong_vae.cli import flags
from lifelong_vae.comparison.options import CompareOptions
from lifelong_vae.data.errors import InputError
from lifelong_vae.devices import startup
from lifelong_vae.experiments.flags import setting
from lifelong_vae.experiments.options import Execution, Places
from lifelong_vae.experiments.settings import listed
from lifelong_vae.reproduction.options import ReproduceOptions
from lifelong_vae.runs import launch
from lifelong_vae.runs.folder import RunFolder

_RESUMING = """
    The same command resumes an unfinished run. The defaults below are those of the first named
    experiment at --scale=paper; --dry_run shows those of any command.
"""


class _Training(launch.Destination):
    dry_run: bool = setting(False, "Print the resolved settings as JSON, and stop.")


class _Evaluation(Execution, Places):
    report: Path | None = setting(None, "Also write one page with all the runs to this file.")
    on: str | None = setting(
        None, "Score on these sources' test images, and leave the runs' own results alone."
    )
    novel: str | None = setting(
        None,
        "Print how well the model's novelty score tells these sources' test images from its own, "
        "or from those of --on.",
    )
    extractor: str | None = setting(None, "Score samples with this feature extractor.")


@contextmanager
def _exit_on_error() -> Iterator[None]:
    """Ends a command's expected failures with one message and no traceback."""
    startup.collect_rarely()
    if isinstance(sys.stdout, io.TextIOWrapper):  # Neither a path nor a terminal need be UTF-8.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        yield
    except launch.FAILURES as error:
        sys.exit(f"error: {launch.explained(error)}")
    except KeyboardInterrupt as interrupt:
        print(f"interrupted{''.join(f': {note}' for note in interrupt.args)}", file=sys.stderr)
        sys.exit(130)


def train_unsupervised() -> None:
    """Trains LIMix, or another method, on one image task after another, then evaluates it.

    python train_unsupervised.py --scale=small --tasks=mnist_sample,fashion_sample
    """
    _train(train_unsupervised.__doc__, UNSUPERVISED)


def train_supervised() -> None:
    """Trains LIMix, or another method, to classify or to translate, then evaluates it.

    python train_supervised.py --scale=small --tasks=mnist_sample,fashion_sample
    """
    _train(train_supervised.__doc__, SUPERVISED)


def train_ocm() -> None:
    """Trains OCM, or another method, on a stream with no task boundaries, then evaluates it.

    python train_ocm.py --scale=small --stream=mnist_sample --method=dynamic_ocm
    python train_ocm.py --scale=small --stream=mnist_sample --objective=classification
    """
    _train(train_ocm.__doc__, STREAM)


@_exit_on_error()
def evaluate() -> None:
    """Reloads finished runs, scores them, rewrites their metrics and figures, and prints them.

    python evaluate.py RUN_DIR... [--data_dir=DIR]
    python evaluate.py RUN_DIR --on=SOURCES
    python evaluate.py RUN_DIR --novel=SOURCES
    """
    (options,), words = flags.parse(evaluate.__doc__, _Evaluation, takes_words=True)
    if not (run_dirs := list(map(Path, words))):
        raise InputError("name at least one run folder")
    only_prints = options.on is not None or options.novel is not None
    if only_prints and (options.report or options.extractor):
        raise InputError("--on and --novel only print scores, so take no --report or --extractor")
    startup.announce(startup.start(False, options.jit_compile, options.eager))
    from lifelong_vae.runs import elsewhere, novelty, scoring

    if options.novel is not None:
        for run_dir in run_dirs:
            print(f"\n{novelty.table(run_dir, options.novel, options.on, options).as_text()}")
        return
    if options.on is not None:
        for run_dir in run_dirs:
            for table in elsewhere.tables(run_dir, options.on, options):
                print(f"\n{table.as_text()}", flush=True)
        return
    scoring.evaluate(run_dirs, options, options.report, options.extractor)
    for run_dir in run_dirs:
        _compare_with_the_papers(run_dir)


@_exit_on_error()
def reproduce() -> None:
    """Runs the papers' experiments, and sets each of our numbers beside the published one.

        python reproduce.py --check
        python reproduce.py --download --fetch_only
        python reproduce.py --tables=ocm-3 --scale=small --seeds=1 --download

    It writes report.html, claims.csv, results.csv, results.md and results.tex into --runs_dir.
    The same command skips finished runs and resumes the others.
    """
    (options, places), _ = flags.parse(reproduce.__doc__, ReproduceOptions, Places)
    from lifelong_vae.reproduction import command

    command.reproduce(options, places)


@_exit_on_error()
def compare() -> None:
    """Compares any methods, over seeds and swept flags, in one table.

        python compare.py --methods=finetune,reservoir,derpp --stream=mnist_sample --scale=small
        python compare.py --methods=ocm,shift --stream=split_mnist --sweep=memory_budget=500,2000
        python compare.py --methods=finetune,si --tasks=split_mnist --sweep=strength=0.1,1 --tune

    It takes any training flag, and gives it to the methods that have it. With --tasks, --help
    lists the flags for tasks. It writes comparison.html, .md, .tex, .csv and .png into --runs_dir.
    The same command skips finished runs and resumes the others.
    """
    # These flags decide which training script's flags apply.
    deciding = "stream", "tasks", "objective", "backbone", "continue_from", "methods", "sweep"
    with startup.without_banners():
        early = flags.peek(*deciding)
    named = {name: values[-1] for name, values in early.items()}
    for flag, _, values in (sweep.partition("=") for sweep in early.get("sweep", ())):
        named.setdefault(flag, values.partition(",")[0])
    script = launch.script_for(named, [*filter(None, listed(named.get("methods", "")))])
    groups = script, CompareOptions, Places
    (chosen, options, places), _words = flags.parse(compare.__doc__, *groups, as_text=True)
    from lifelong_vae.comparison import command
    from lifelong_vae.reproduction.checking.brief import check_briefly

    command.compare(script, chosen, options, places, check_briefly)


@_exit_on_error()
def _train(usage: str | None, script: Script) -> None:
    usage = f"{(usage or '').rstrip()}\n{_RESUMING}"
    (chosen, places, options), _ = flags.parse(usage, script, Places, _Training)
    settings, run_dir = launch.settings_and_folder(script, chosen, places, options)
    if options.dry_run:
        startup.start()
        from lifelong_vae.building.build import describe

        print(json.dumps(describe(settings), indent=2))
    else:
        launch.start_training(settings, places, run_dir, options.overwrite, execution=options)
        _compare_with_the_papers(run_dir)


def _compare_with_the_papers(run_dir: Path) -> None:
    from lifelong_vae.reproduction import results

    if published := results.of_one_run(RunFolder(run_dir)):
        print(f"\n{results.beside_published(published)}")
