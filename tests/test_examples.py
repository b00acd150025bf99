"""The examples, launched as their docstrings say."""

import json
import subprocess
import sys

import pytest

from tests.toys import ROOT


@pytest.mark.parametrize(
    ("name", "flag", "long_term"),
    # A batch seeds OCM's memory, and its second and third flushes add 14 images each.
    [("herding", "--admission=herding", 64 + 2 * 14), ("hardest", "--method=hardest", 128)],
)
def test_an_example_trains(name, flag, long_term, tmp_path):
    words = [flag, "--scale=tiny", "--stream=mnist_sample", "--train_images=576"]
    command = [sys.executable, "-m", f"examples.{name}", *words, f"--run_dir={tmp_path}"]
    subprocess.run(command, cwd=ROOT, check=True)
    assert json.loads((tmp_path / "metrics.json").read_text())["memory"]["long_term"] == long_term
