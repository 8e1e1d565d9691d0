"""Evaluate an agent. It is a `@hydra.main` app, and `python evaluate.py --help` lists the keys."""

from rlcore.app.evaluate import main

if __name__ == "__main__":
    main()
