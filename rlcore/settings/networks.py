"""The keys of the built-in networks."""

from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Field

from rlcore.settings.types import Count

Activation = Literal["tanh", "relu", "elu", "gelu", "silu"]


@dataclass(kw_only=True)
class MLPSettings:
    hidden: list[Count]
    activation: Activation


@dataclass(kw_only=True)
class CNNSettings(MLPSettings):
    # Each convolution is [channels, kernel, stride]; None picks them by the image's size.
    convolutions: list[Annotated[list[Count], Field(min_length=3, max_length=3)]] | None


@dataclass(kw_only=True)
class AutoSettings:
    # None leaves the key as the chosen network's own file has it.
    hidden: list[Count] | None
    activation: Activation | None
