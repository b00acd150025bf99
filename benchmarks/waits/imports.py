"""Imports TensorFlow in so many new processes, one after another."""

import subprocess
import sys

for _ in range(int(sys.argv[1])):
    subprocess.run([sys.executable, "-c", "import tensorflow"], check=True)
