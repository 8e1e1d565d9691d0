"""Checks a whole composed config, before anything is built from it."""

from rlcore.config.files import PARTS, read_file
from rlcore.config.schemas import schema_of
from rlcore.errors import RlcoreError
from rlcore.keys.defaults import CONFIG_DIR, constructor_keys
from rlcore.keys.run import RunSettings
from rlcore.keys.tree import Tree, flattened
from rlcore.keys.validation import key_names, validated


def validate_config(config: Tree) -> Tree:
    """The same config with each value of its declared type."""
    every_key = [key for key in flattened(config) if key.split(".")[0] in PARTS]
    checked = validated(RunSettings, config, neighbours=every_key)
    for part in PARTS:
        checked[part] = _validate_part(part, config)
    return checked


def _target(config: Tree, part: str) -> str:
    target = config[part].get("_target_")
    if not isinstance(target, str):
        raise RlcoreError(
            f"{part}._target_ should name a class, such as my_module.MyClass. To build on a "
            f"built-in {part}, start your file with `defaults: [NAME]`."
        )
    return target


def _validate_part(part: str, config: Tree) -> Tree:
    target = _target(config, part)
    schema = schema_of(part, target)
    keys = constructor_keys(config[part])
    if part == "algo" and "gamma" in schema.keys:
        keys["gamma"] = config["gamma"]
    free = {k: keys.pop(k) for k in list(keys) if schema.takes_any_key and k not in schema.keys}
    for key in sorted(keys.keys() - set(schema.keys)):
        _refuse_key_of_another(part, key, config[part]["name"])
    checked = validated(schema.settings, keys, f"{part}.", key_names(RunSettings))
    checked = {key: checked[key] for key in keys}
    return {"name": str(config[part]["name"]), "_target_": target, **checked, **free}


def _refuse_key_of_another(part: str, key: str, chosen: str) -> None:
    files = sorted((CONFIG_DIR / part).glob("*.yaml"))
    if owners := [file.stem for file in files if key in read_file(file)[0]]:
        others = "gym" if "gym" in owners else " or ".join(owners)
        raise RlcoreError(f"{part}.{key} is a key of {part}={others}, not of {part}={chosen}.")
