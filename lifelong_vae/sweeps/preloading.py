"""Importing this imports all that a run needs, and starts no device.

A sweep's runs are forked from one process that has done so. Each run still has a process of its
own, with its own GPU memory, and cannot disturb another.
"""

import gc
from contextlib import suppress
from importlib import import_module

from lifelong_vae.data.errors import InputError
from lifelong_vae.devices import startup

startup.collect_rarely()
with suppress(InputError):  # Each run then meets the same error, and reports it.
    startup.load_backend()
    for module in ("lifelong_vae.runs.training", "matplotlib.backends.backend_agg"):
        import_module(module)
gc.freeze()  # A collection would write to every page that the runs share.
