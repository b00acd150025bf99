"""Trains OCM, or one of its baselines, on a stream with no task boundaries, then evaluates it.

    python train_ocm.py --scale=small --stream=mnist_sample --method=dynamic_ocm

The same command resumes an unfinished run. The defaults below are those of ocm on split_mnist
at --scale=paper.
"""

from experiments import commands
from experiments.stream_settings import StreamSettings


def main() -> None:
    commands.train(__doc__, StreamSettings)


if __name__ == "__main__":
    main()
