"""Train an agent. It is a `@hydra.main` app, and `python train.py --help` lists the keys."""

from rlcore.app.train import main

if __name__ == "__main__":
    main()
