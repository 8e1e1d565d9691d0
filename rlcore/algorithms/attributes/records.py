"""What a checkpoint holds of the objects among an algorithm's attributes.

A part of an object is stored as a plain value, or as a tuple that begins with a tag:

    ("object", name)    another object, which has its own record if it has changed or is new
    ("kept", number)    what `start` left there, with its value if that is a float
    any other tag       a value that is not plain, such as ("tuple", items) or ("path", text)
"""

from typing import Any, TypedDict

from torch import Tensor

Name = str | int  # the path of an object that `start` made, or the number of a later one
Digest = tuple[tuple[int, ...], int]  # an array's or a tensor's shape, and a checksum
KEPT = ("kept", None)


class Record(TypedDict, total=False):
    recipe: tuple[Any, ...]  # for a later object: how to make a blank one
    keys: Any  # a stored pair: the keys of its parts, and those of the parts that have gone
    values: list[Any]  # its parts
    hooks_removed: list[int]  # among those that it had after `start`

    # For an array or a tensor that `start` made:
    digest: Digest
    first_digest: Digest | None  # as `start` left it
    data: Any  # left out if it is large and has not changed
    grad: Tensor


Records = dict[Name, Record]
