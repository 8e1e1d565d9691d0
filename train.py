"""Train an agent. `python train.py --help` lists the keys."""

from rlcore.cli.train import main

if __name__ == "__main__":
    main()
