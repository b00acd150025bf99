"""The networks, the growing mixture and the compiled training loop."""
