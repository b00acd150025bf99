"""How `reproduce.py` starts, stops and resumes its runs."""

import csv
import json
import os
import shutil
import subprocess
import time

import numpy as np
import pytest

from lifelong_vae.runs import checkpoint
from lifelong_vae.runs.folder import RunFolder
from tests.toys import command, launch, random_pixels


@pytest.mark.slow
def test_the_script_trains_once_and_a_failure_costs_only_its_own_cells(tmp_path):
    np.savez(tmp_path / "mnist.npz", x_train=random_pixels(200, 28), y_train=[0, 1, 2, 3] * 50)
    (tmp_path / "cifar10.npz").write_text("not an archive")
    (tmp_path / "models.py").write_text("raise SystemExit('a job imported the wrong models')")
    words = ["--tables=ocm-main-5", "--scale=tiny", "--seeds=1", "--data_dir=."]
    options = {"cwd": tmp_path, "env": os.environ | {"TFDS_DATA_DIR": str(tmp_path)}}
    result = launch("reproduce.py", *words, **options)
    assert "3 runs: 0 finished, 2 to do, 1 without data" in result.stdout
    assert (result.returncode, "1 of the runs failed" in result.stderr) == (1, True)

    with (tmp_path / "runs/results.csv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    ours = {r["column"]: r for r in rows if (r["table"], r["row"]) == ("ocm-main-5", "Dynamic-OCM")}
    (metrics,) = tmp_path.glob("runs/*/metrics.json")
    accuracy = json.loads(metrics.read_text())["overall"]["accuracy"]
    assert (len(rows), float(ours["Split MNIST"]["ours"])) == (410, pytest.approx(accuracy))
    assert ours["Split MNIST"]["verdict"] == "not comparable"
    assert ours["Split CIFAR10"]["reason"].startswith("failed: ")
    assert ours["Split CIFAR100"]["reason"].startswith("missing data: cifar100")
    assert 'src="http' not in (tmp_path / "runs/report.html").read_text()

    (tmp_path / "cifar10.npz").unlink()
    shutil.rmtree(tmp_path / "runs/logs")
    again = launch("reproduce.py", *words, **options, check=True)
    assert "3 runs: 1 finished, 0 to do, 2 without data" in again.stdout
    assert not (tmp_path / "runs/logs").exists()


@pytest.mark.slow
def test_sigterm_and_a_time_limit_make_a_local_run_save_and_the_command_goes_on(tmp_path):
    labels = np.arange(30_000) % 10
    np.savez(tmp_path / "mnist.npz", x_train=random_pixels(30_000, 28), y_train=labels)
    words = ["reproduce.py", "--tables=ocm-1", "--scale=small", "--seeds=1", "--data_dir=."]

    def saved_updates():
        (path,) = tmp_path.glob("runs/*/checkpoint/state.npz")
        with RunFolder(path.parents[1]).locked():  # No process is left.
            return checkpoint.load(path)["progress"]["updates"]

    started = time.monotonic()
    with subprocess.Popen(
        command(*words), cwd=tmp_path, stderr=subprocess.PIPE, text=True
    ) as process:
        while process.poll() is None and not any(
            "loss" in log.read_text() for log in tmp_path.glob("runs/*/log.jsonl")
        ):
            time.sleep(0.05)
        process.terminate()
        assert "the same command goes on" in process.stderr.read()
    first, minutes = saved_updates(), 2.2 * (time.monotonic() - started) / 60

    for factor in (1, 2, 4):  # On a busy machine, the time may end before training begins.
        result = launch(*words, f"--minutes={factor * minutes}", cwd=tmp_path, check=True)
        assert "The time is up" in result.stdout
        if saved_updates() > first:
            break
    assert saved_updates() > first > 0
