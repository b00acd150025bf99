"""Times everything that a user waits for: `python -m benchmarks.waits`."""
