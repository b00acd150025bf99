"""Rehearses the GPU's path on any device. `python -m benchmarks.rehearsal --help` says how."""
