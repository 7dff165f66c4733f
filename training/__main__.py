"""`python -m training` trains the `adaptive` estimator's network on generated domains."""

from pathlib import Path

import cyclopts

from training.policy_iteration import train_networks


def main(*, out: Path = Path("weights.npz"), batches: int = 220, seed: int = 0) -> None:
    """Train the network. To use the result, copy `out` to convoy/bilateral/adaptive/weights.npz."""
    train_networks({out: ()}, batches, seed)


cyclopts.run(main)
