"""Settings, named experiments and the run folder. Wires the other packages together."""
