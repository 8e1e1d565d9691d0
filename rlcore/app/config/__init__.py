"""From what is typed to a validated config, in four steps.

1. `overrides` reads the command line, and `user_files` the user's YAML.
2. `shorthands` turns all that into plain overrides of the built-in files.
3. `compose` has Hydra compose them, once.
4. `validate` checks the result, once.
"""
