"""The rehearsal of the GPU's path must be able to fail. `.ci/run` shows that it passes."""

import subprocess
import sys

import pytest

from benchmarks.rehearsal import cases, worker
from lifelong_vae.methods.registries import STREAM_METHODS, TASK_METHODS
from tests.conftest import only_tensorflow
from tests.toys import ROOT

FAULTY = """
import lifelong_vae
from lifelong_vae import ops
from lifelong_vae.lazy import backend

Replay = lifelong_vae.STREAM_METHODS["derpp"]

class Slicing(Replay):
    def compute_loss(self, step):
        return ops.ones(9)[step.number] * super().compute_loss(step)

class Unwatched(Replay):
    def end(self, batch):
        backend.fused(lambda pixels: pixels + 1)(batch.pixels)
        super().end(batch)

lifelong_vae.STREAM_METHODS.update(slicing=Slicing, unwatched=Unwatched)
"""


@only_tensorflow
@pytest.mark.slow
def test_it_fails_on_a_method_that_keeps_compiling_whether_or_not_the_run_notices(tmp_path):
    (plugin := tmp_path / "faulty.py").write_text(FAULTY)
    words = ["--cases=all", "--only=slicing", "--only=unwatched", f"--plugin={plugin}"]
    command = [sys.executable, "-m", "benchmarks.rehearsal", *words]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert (result.returncode, "0 passed, 2 failed" in result.stdout) == (1, True)
    assert "XLA needs the loop's `first_step` as a constant" in result.stdout
    assert "XLA compiled one trace of loop 2 times" in result.stdout
    assert "at twice the length, XLA compiles more of" in result.stdout


def test_it_has_every_method_and_objective():
    rehearsed = {
        (f"{case.settings.sources_flag} {case.settings.objective}", case.settings.method)
        for case in cases.everything()
    }
    for kind, registry in (("tasks", TASK_METHODS), ("stream", STREAM_METHODS)):
        for name, method in registry.items():
            assert {(f"{kind} {each}", name) for each in method.Config.objectives} <= rehearsed


def test_memory_that_grows_with_every_chunk_is_a_leak_and_one_jump_is_not():
    def chunks(mebibytes):
        return [worker.Chunk("a loop", 0, size * 2**20) for size in mebibytes]

    leak = worker._leaks(chunks([0, 2, 4, 6, 8, 10]))
    assert leak == ["the host's memory grows by 2.0 MiB a chunk"]
    assert worker._leaks(chunks([0, 0, 0, 0, 90, 90, 90])) == []
    settling = [worker.Chunk("a loop", n // 3, n * 2**20) for n in range(30)]
    assert worker._leaks(settling) == []
    assert worker._leaks([worker.Chunk("a loop", task, task * 2**22) for task in range(5)]) == []


@only_tensorflow
def test_an_operation_with_no_kernel_for_its_dtype_is_named():
    import tensorflow as tf

    from benchmarks.rehearsal.tensorflow_kernels import lacking_kernels
    from lifelong_vae.models import backend

    def faults(function, dtype, is_compiled=False):
        traced = tf.function(function, autograph=False)
        graph = traced.get_concrete_function(tf.zeros((2, 4, 4, 1), dtype)).graph
        return list(lacking_kernels(graph, is_compiled))

    def gather(images):
        return tf.gather(images, [0])

    def bicubic(images):
        return tf.image.resize(images, (6, 6), "bicubic")

    backend.fused(gather)(tf.zeros(2))  # XLA registers its kernels at its first use.
    assert faults(gather, "uint8") == ["GatherV2 has no GPU kernel for int32, uint8"]
    assert faults(gather, "float32") == faults(backend.fused(gather), "uint8") == []
    assert faults(bicubic, "float32", is_compiled=True) == [
        "ResizeBicubic has no XLA kernel for a GPU for float32"
    ]
