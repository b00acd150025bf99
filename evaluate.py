"""Reloads finished runs, scores them, rewrites their metrics and figures, and prints them.

python evaluate.py RUN_DIR... [--data_dir=DIR]
"""

from experiments import commands


def main() -> None:
    commands.evaluate(__doc__)


if __name__ == "__main__":
    main()
