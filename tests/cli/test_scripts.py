"""The real commands, on the real networks, at the tiny scale."""

import json
import os
import shutil
import signal
import subprocess
import time

import numpy as np
import pytest
from tensorboard.backend.event_processing.plugin_event_accumulator import EventAccumulator

from lifelong_vae.building.scripts import SCRIPTS
from lifelong_vae.cli.help import help_text
from lifelong_vae.runs import checkpoint
from tests.toys import ROOT, command, launch, outcome, random_pixels

pytestmark = pytest.mark.slow


def figures_in(folder):
    return sorted(path.stem for path in (folder / "figures").iterdir())


def test_a_dry_run_needs_no_data_and_prints_only_json(tmp_path):
    result = launch("train_unsupervised.py", "--tasks=msfir", "--dry_run", cwd=tmp_path)
    assert json.loads(result.stdout)["parameters"]["one_component"] == 14_627_275
    assert (result.stderr, list(tmp_path.iterdir())) == ("", [])


@pytest.mark.parametrize(
    "script", [*sorted(p.name for p in ROOT.glob("train_*.py")), "evaluate.py", "reproduce.py"]
)
def test_help_loads_no_backend(script):
    result = launch(script, "--help", check=True, env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    assert ("--data_dir" in result.stdout, "--plugin" in result.stdout) == (True, True)
    imported = {line.rpartition(" ")[2] for line in result.stderr.splitlines()}
    assert imported & {"absl", "PIL", "matplotlib", "keras"} == {"absl"}


def test_help_groups_the_flags_by_method_and_lists_a_plugin_s():
    text = launch("train_supervised.py", "--help", f"--plugin={ROOT}/examples/lwf.py").stdout
    sections = dict(section.split("\n", 1) for section in text.split("\n\n") if "  --" in section)
    assert [name for name, flags in sections.items() if "--temperature" in flags] == [
        "For fromp:",
        "For lwf:",
    ]
    assert ("--max_ratio" in sections["For limix:"], "--seed" in sections["Flags:"]) == (True, True)


def test_help_shows_the_default_method_s_defaults():
    text = help_text("", [SCRIPTS["stream"]])
    assert ("--batch_size (64)" in text, "--learning_rate (0.0001)" in text) == (True, True)


def test_limix_grows_reuses_and_reloads_after_a_move(tmp_path):
    name = "<i>$_{a b"
    images = random_pixels(80, 16, 3)
    np.savez(tmp_path / f"{name}.npz", x_train=images[:64], x_test=images[64:])
    words = [f"--tasks=mnist_sample,{name},mnist_sample+mirror", "--image_size=12", "--scale=tiny"]
    options = ["--threshold=0", "--max_components=2", "--data_dir=."]
    result = launch("train_unsupervised.py", *words, *options, cwd=tmp_path, check=True)
    assert result.stdout.startswith("Device: ")
    *progress, last = filter(str.strip, result.stderr.splitlines())
    assert all(line.startswith("task ") for line in progress)
    assert last.startswith("warning: this run does not beat the mean image")

    (folder,) = (tmp_path / "runs").iterdir()
    trained = outcome(folder)
    metrics = trained["metrics"]
    assert (metrics["format"], metrics["components"], metrics["assignments"][:2]) == (1, 2, [0, 1])
    assert [task["images"] for task in metrics["student"]["tasks"]] == [32, 16, 32]
    assert metrics["forgetting"]["mse"][-1] == [task["mse"] for task in metrics["tasks"]]
    board = EventAccumulator(str(folder / "tensorboard")).Reload()
    assert [event.step for event in board.Tensors("loss/model")] == [2, 3, 7]

    moved = folder.rename(tmp_path / "moved")
    (moved / "metrics.json").unlink()
    shutil.rmtree(moved / "figures")
    page = tmp_path / "page.html"
    launch("evaluate.py", moved, f"--data_dir={tmp_path}", f"--report={page}", check=True)
    assert outcome(moved) == trained
    expected = ["data", "forgetting", "gate", "interpolations", "learning_curves"]
    expected += ["nearest", "reconstructions", "samples"]
    assert figures_in(moved) == expected
    assert "&lt;i&gt;$_{a b" in page.read_text()
    assert (page.read_text().count("<img"), page.read_text().count("<i>")) == (8, 0)


def test_classification_with_differing_classes_and_the_analysis(tmp_path):
    pets = os.fsdecode(b"caf\xe9.npz")  # A relative path that is not UTF-8.
    np.savez(tmp_path / pets, x_train=random_pixels(40, 16), y_train=["cat", "dog"] * 20)
    words = [f"--tasks=mnist_sample,{pets}", "--scale=tiny", "--image_size=12"]
    options = ["--method=mrgan", "--analysis", "--run_dir=run"]
    launch("train_supervised.py", *words, *options, cwd=tmp_path, check=True)
    trained = outcome(tmp_path / "run")
    assert checkpoint.load(tmp_path / "run/checkpoint/state.npz")["mixture"]["network"] == {
        "classes": 12
    }
    assert [len(row) for row in trained["metrics"]["forgetting"]["accuracy"]] == [1, 2]
    assert "domain_discrepancy" in trained["metrics"]["analysis"][1]

    launch("evaluate.py", ".", ".", "--report=../p.html", cwd=tmp_path / "run", check=True)
    assert "2 classes from y_train: cat (" in (tmp_path / "p.html").read_text()
    assert outcome(tmp_path / "run") == trained
    expected = ["classes", "confusion", "data", "discrepancy", "forgetting", "learning_curves"]
    expected += ["nearest", "samples", "source_risk"]
    assert figures_in(tmp_path / "run") == expected
    assert (tmp_path / "p.html").read_text().count("<img") == 1 + 2 * len(expected)


def test_pairs_are_translated_and_a_later_task_leaves_the_first_alone(tmp_path):
    np.savez(
        tmp_path / "pairs.npz", a_train=random_pixels(40, 16), b_train=random_pixels(40, 16, 3)
    )
    words = ["--tasks=pairs,pairs+swap", "--scale=tiny", "--image_size=13", "--data_dir=."]
    launch("train_supervised.py", *words, "--run_dir=run", cwd=tmp_path, check=True)
    metrics = outcome(tmp_path / "run")["metrics"]
    (first,), (later, _) = metrics["forgetting"]["mse"]
    assert (metrics["assignments"], first) == ([0, 1], later)
    assert figures_in(tmp_path / "run") == ["data", "forgetting", "learning_curves", "translations"]


def test_ocm_saves_on_sigterm_then_finishes_with_transfer(tmp_path):
    words = ["train_ocm.py", "--scale=tiny", "--stream=mnist_sample", "--method=dynamic_ocm"]
    words += ["--max_components=2", "--transfer", f"--run_dir={tmp_path}"]
    log = tmp_path / "log.jsonl"
    with subprocess.Popen(command(*words), stderr=subprocess.PIPE, text=True) as process:
        while process.poll() is None and not (log.exists() and "flush" in log.read_text()):
            time.sleep(0.02)
        process.send_signal(signal.SIGTERM)
        assert "the same command resumes it" in process.stderr.read()
    assert process.returncode != 0

    assert "Resuming after" in launch(*words, check=True).stdout
    metrics = outcome(tmp_path)["metrics"]
    assert (metrics["components"], metrics["memory"]["peak"]) == (2, 64 + 192)
    assert sorted(metrics["transfer"]) == ["backward", "elbo_average", "forward"]
    expected = ["data", "elbo", "forgetting", "likelihood", "memory", "nearest"]
    expected += ["reconstructions", "samples", "transfer"]
    assert figures_in(tmp_path) == expected


def test_a_resnet_classifies_a_stream(tmp_path):
    np.savez(tmp_path / "cifar10.npz", x_train=random_pixels(120, 12, 3), y_train=[0, 1, 2] * 40)
    words = ["--scale=tiny", "--stream=split_cifar10", "--objective=classification", "--data_dir=."]
    launch("train_ocm.py", *words, "--image_size=12", "--run_dir=run", cwd=tmp_path, check=True)
    metrics = outcome(tmp_path / "run")["metrics"]
    assert (list(metrics["overall"]), metrics["memory"]["peak"]) == (["accuracy"], 64 + 96)
    assert {"accuracy", "confusion"} < set(figures_in(tmp_path / "run"))


def test_a_loss_that_is_not_finite_ends_in_one_message_and_a_good_checkpoint(tmp_path):
    words = ["--scale=tiny", "--stream=mnist_sample", "--learning_rate=1e30"]
    result = launch("train_ocm.py", *words, f"--run_dir={tmp_path}")
    assert result.returncode == 1
    assert "not finite" in result.stderr.splitlines()[-1]
    assert "Traceback" not in result.stderr
    parts = checkpoint.load(tmp_path / "checkpoint" / "state.npz")["weights"]
    assert max(np.abs(weight).max() for part in parts for weight in part) < 1
