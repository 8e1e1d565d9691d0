"""Evaluate a trained agent. `python evaluate.py --help` lists the keys."""

from rlcore.cli.evaluate import main

if __name__ == "__main__":
    main()
