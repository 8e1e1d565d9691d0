"""The keys of the deep algorithms. docs/algorithms/ says what each one does."""

from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Field

from rlcore.settings.types import Count, Fraction, Natural, NonNegative, Positive, Real

Schedule = Literal["constant", "linear"]


@dataclass(kw_only=True)
class GradientSettings:
    rollout_steps: Count
    lr: Positive
    lr_schedule: Schedule
    max_grad_norm: Positive
    adam_eps: Positive


@dataclass(kw_only=True)
class PolicyGradientSettings(GradientSettings):
    entropy_coef: NonNegative
    entropy_schedule: Schedule
    value_coef: NonNegative
    normalize_advantages: bool
    initial_log_std: Real


@dataclass(kw_only=True)
class ReinforceSettings(PolicyGradientSettings):
    returns: Literal["reward_to_go", "trajectory"]
    baseline: Literal["learned", "none"]
    max_episode_steps: Count


@dataclass(kw_only=True)
class A2CSettings(PolicyGradientSettings):
    gae_lambda: Fraction


@dataclass(kw_only=True)
class PPOSettings(PolicyGradientSettings):
    gae_lambda: Fraction
    epochs: Count
    minibatch_size: Count
    clip: Positive
    clip_schedule: Schedule
    dual_clip: Annotated[Real, Field(gt=1)] | None
    target_kl: Positive | None


@dataclass(kw_only=True)
class DQNSettings(GradientSettings):
    minibatch_size: Count
    gradient_steps: Count
    buffer_size: Count
    learning_starts: Natural
    target_sync_steps: Count
    n_step: Count
    double: bool
    dueling: bool
    huber_delta: Positive | None
    epsilon_start: Fraction
    epsilon_end: Fraction
    epsilon_fraction: Fraction
