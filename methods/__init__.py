"""When to grow and what to train on. A method sees training images and nothing else."""
