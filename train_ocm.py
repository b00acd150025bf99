"""Trains OCM, or one of its baselines, on a stream with no task boundaries, then evaluates it.

    python train_ocm.py --scale=small --stream=mnist_sample --method=dynamic_ocm
    python train_ocm.py --scale=small --stream=mnist_sample --objective=classification

The same command resumes an unfinished run. The defaults below are those of ocm for density on
split_mnist at --scale=paper; --dry_run shows those of any command.
"""

from experiments import commands
from experiments.stream_settings import StreamSettings


def main() -> None:
    commands.train(__doc__, StreamSettings)


if __name__ == "__main__":
    main()
