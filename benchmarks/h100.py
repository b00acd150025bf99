"""Compiles each family's training loop for an H100, with no GPU, and sizes its memory.

    make install BACKEND=jax HAS_GPU=1
    KERAS_BACKEND=jax .venv-jax/bin/python -m benchmarks.h100

Each family is compiled for its largest run, at its first task, with that task's images.
"""

import os
import sys
import time
from typing import Any

from lifelong_vae.devices import startup

os.environ["JAX_PLATFORMS"] = "cpu"
startup.start()

import jax  # noqa: E402
from jax.experimental import topologies  # noqa: E402
from lifelong_vae.reproduction.work import Costs, blank_job  # noqa: E402

from lifelong_vae.models import backend  # noqa: E402
from lifelong_vae.reproduction.checking import trials  # noqa: E402
from lifelong_vae.reproduction.checking.families import family  # noqa: E402
from lifelong_vae.reproduction.plan import experiments_of, table_names  # noqa: E402

_CARD = 16 * 2**30
_H100 = """
platform_name: "CUDA"
device_description_str: "NVIDIA H100 80GB HBM3"
dnn_version_info { major: 9 minor: 10 }
gpu_device_info {
  cuda_compute_capability { major: 9 }
  core_count: 132  fpus_per_core: 128  clock_rate_ghz: 1.98
  threads_per_warp: 32  threads_per_block_limit: 1024  threads_per_core_limit: 2048
  block_dim_limit_x: 2147483647  block_dim_limit_y: 65535  block_dim_limit_z: 65535
  registers_per_core_limit: 65536  registers_per_block_limit: 65536
  shared_memory_per_block: 49152  shared_memory_per_block_optin: 232448
  shared_memory_per_core: 233472  l2_cache_size: 52428800
  device_memory_size: 85000000000  memory_bandwidth: 3350000000000
}
"""


class Compiled(Exception):
    pass


def compiled_for(device: Any, settings: Any) -> Any:
    method = settings.method if settings.kind != "stream" else "ocm"
    trial = trials.on_noise(settings, method)
    images = trial.lesson.capacity if settings.kind == "stream" else max(blank_job(settings).sizes)
    sharding = jax.sharding.SingleDeviceSharding(device)

    def is_column(array: Any) -> bool:
        return any(array is each for each in trial.columns.values())

    def shaped(array: Any) -> Any:
        shape = (images, *array.shape[1:]) if is_column(array) else array.shape
        return jax.ShapeDtypeStruct(shape, array.dtype, sharding=sharding)

    def compile_instead(*inputs: Any) -> None:
        jitted = jax.jit(loop._loop, donate_argnums=0)
        raise Compiled(jitted.lower(*jax.tree.map(shaped, inputs)).compile())

    loop: Any = backend.CompiledLoop(convolutional=False)
    loop._compiled, trial.lesson.loop._compiled = compile_instead, loop
    try:
        trial.losses(1)
    except Compiled as done:
        return done.args[0]


def main() -> None:
    topology = topologies.get_topology_desc("h100", "cuda", target_config=_H100, topology="1x1x1")
    largest: dict[str, Any] = {}
    everything = [each.settings("paper", 0) for each in experiments_of(table_names(["all"]))]
    for settings in sorted(everything, key=lambda each: Costs(each).step()):
        largest[family(settings)] = settings
    print(f"{'':36}{'method':>12}{'seconds':>9}{'fusions':>9}{'scratch MiB':>13}{'all MiB':>9}")
    totals = []
    for name, settings in largest.items():
        started = time.perf_counter()
        program = compiled_for(topology.devices[0], settings)
        sizes = program.memory_analysis()
        held = sizes.argument_size_in_bytes + sizes.output_size_in_bytes - sizes.alias_size_in_bytes
        totals.append(held + sizes.temp_size_in_bytes)
        print(
            f"{name:36}{settings.method:>12}{time.perf_counter() - started:9.0f}"
            f"{program.as_text().count(' fusion('):9}{sizes.temp_size_in_bytes / 2**20:13,.0f}"
            f"{totals[-1] / 2**20:9,.0f}",
            flush=True,
        )
    sys.exit("a loop does not fit in 16 GiB" if max(totals) > _CARD else 0)


main()
