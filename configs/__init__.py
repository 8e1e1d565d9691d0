"""The config groups, which any Hydra app finds with `hydra.searchpath: [pkg://rlcore.configs]`."""

from rlcore.app.config.built_in import register_families

register_families()
