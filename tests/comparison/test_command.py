import csv
import json

import pytest

from tests.toy_runs import write_toys
from tests.toys import launch

pytestmark = pytest.mark.slow

PLUGIN = """
import lifelong_vae

class Broken(lifelong_vae.STREAM_METHODS["finetune"]):
    def begin(self, batch):
        raise lifelong_vae.InputError("it is broken")

lifelong_vae.STREAM_METHODS["broken"] = Broken
"""


def test_tuning_a_failure_and_a_second_call(tmp_path):
    write_toys(tmp_path)
    (tmp_path / "mine.py").write_text(PLUGIN)
    flags = ["--methods=derpp,broken", "--plugin=mine.py", "--stream=toy.npz", "--scale=tiny"]
    flags += ["--sweep=alpha=0,9", "--tune", "--seeds=1", "--seed=4", "--runs_dir=out"]
    done = launch("compare.py", *flags, cwd=tmp_path)
    assert (done.returncode, "1 of the runs failed" in done.stderr) == (1, True)

    def runs():
        found = {}
        for path in tmp_path.glob("out/*/metrics.json"):
            settings = json.loads(path.with_name("config.json").read_text())["settings"]
            score = json.loads(path.read_text())["overall"]["accuracy"]
            found[settings["validation"], settings["alpha"]] = score, path.stat().st_mtime_ns
        return found

    first = runs()
    chosen = max([0, 9], key=lambda alpha: first[True, alpha][0])
    assert set(first) == {(True, 0), (True, 9), (False, chosen)}
    table = (tmp_path / "out/comparison.csv").read_text()
    rows = {(row["method"], row["metric"]): row for row in csv.DictReader(table.splitlines())}
    ours = rows["derpp", "accuracy"]
    assert (float(ours["alpha"]), ours["sd"], ours["seeds"]) == (chosen, "", "1")
    assert float(ours["mean"]) == pytest.approx(first[False, chosen][0])
    assert rows["broken", "accuracy"]["seeds"] == "0"
    assert "Failed: broken, seed 4: it is broken" in (tmp_path / "out/comparison.html").read_text()

    flags[0] = "--methods=derpp"
    assert launch("compare.py", *flags, cwd=tmp_path).returncode == 0
    assert runs() == first

    (tmp_path / "out/comparison.md").write_text("mine")
    assert "did not write" in launch("compare.py", *flags, cwd=tmp_path).stderr


def test_a_forked_run_equals_one_in_its_own_process(tmp_path):
    write_toys(tmp_path)
    flags = ["--stream=toy.npz", "--scale=tiny", "--objective=classification"]
    launch("compare.py", *flags, "--methods=er", "--seeds=2", cwd=tmp_path, check=True)
    alone = ["--method=er", "--seed=1", "--run_dir=alone"]
    launch("train_ocm.py", *flags, *alone, cwd=tmp_path, check=True)

    def outcome(path):
        metrics = json.loads(path.read_text())
        return [metrics[name] for name in ("overall", "forgetting", "anytime_accuracy", "updates")]

    by_seed = {
        json.loads(path.with_name("config.json").read_text())["settings"]["seed"]: outcome(path)
        for path in tmp_path.glob("runs/**/metrics.json")
    }
    assert by_seed[0] != by_seed[1] == outcome(tmp_path / "alone/metrics.json")
