"""What every agent offers: to users in the env's own forms, and to the framework in rows."""

from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any

import numpy as np
from gymnasium import Space

from rlcore.agents.origin import Origin
from rlcore.agents.views import SeatView, View
from rlcore.errors import RlcoreError
from rlcore.interfaces import Array, Rollout, State
from rlcore.layouts import unused_key
from rlcore.native.random import streams
from rlcore.secrets import without_secrets
from rlcore.spaces import ActionCodec, ObservationCodec, space_to_data
from rlcore.spaces.seated_space import SeatedSpace
from rlcore.spaces.seats import Seats
from rlcore.storage.checkpoint import write_checkpoint
from rlcore.storage.contents import AgentCheckpoint
from rlcore.storage.outputs import writable_agent_file


class Agent(ABC):
    """Batch methods take rows, obs [B, W] and mask [B, M], and answer in the env's reward units.

    An agent with memory also takes `memory` [B, S], from `new_memory` at an episode's start.
    """

    value_based = False  # true if it has Q-values, and acts by them
    # True if values are those of the agent's own policy; false if they aim at the optimal ones.
    on_policy = True
    memory_size = 0
    reward_terms: tuple[str, ...] = ()  # those whose values it estimates apart
    noise_size = 0  # how many random numbers `choose` can be handed for each row

    def __init__(self, observation_space: Space, action_space: Space, gamma: float) -> None:
        self.observations = ObservationCodec(observation_space)
        self.actions = ActionCodec(action_space)
        self.layout = self.observations.layout  # as its networks read it
        self.gamma = gamma
        self.heads = self.actions.layout.heads
        self.greedy = True  # how `act` chooses unless it is told
        self.met_masks = False  # whether training ever ruled an action out
        self.summary: dict[str, Any] = {}  # of the run that trained it
        self.origin: Origin | None = None  # that run's config and place
        self._rng = streams(0, 1)
        self._memories: dict[Any, Array] = {}  # by player, of the episodes that the user is playing
        self._critic_missed: set[Any] = set()  # players whose memory lacks what only a critic sees
        self._views: dict[int | None, View] = {}  # by seat
        self.seats: Seats | None = None  # of its game, if its rows are joint ones
        if isinstance(observation_space, SeatedSpace):
            self.seats = Seats(observation_space.players, observation_space, action_space)
        self._masked_roles: set[int] = set()  # stands in for `met_masks` where roles differ
        self.needs_player = False  # whether it plays clearly worse when it is not told its seat

    def act(
        self,
        obs: Any,
        mask: Any = None,
        greedy: bool | None = None,
        player: Any = None,
        state: Any = None,
    ) -> Any:
        """The action, as the env takes it, for one observation as the env gives it.

        In a game, `player` names whose turn it is. It is needed only where the seats differ.
        Its `state` goes only into the critic's memory, for `value`.
        """
        view = self.view(player)
        rows, masks = self._rows(view, obs, mask)
        if state is not None:
            view.add_state(rows, state)
        self._note_what_critic_misses(view, obs, state, player)
        return view.action(self._act(rows, masks, greedy, player))

    def act_batch(
        self, obs: Any, mask: Any = None, greedy: bool | None = None, player: Any = None
    ) -> Any:
        """Actions for a batch of observations, as a Gymnasium vector env takes and gives them."""
        view = self.view(player)
        rows = view.batch_rows(view.for_policy(obs, self.memory_size > 0, is_batch=True))
        masks = view.batch_masks(self._given_mask(view, obs, mask, True), len(rows))
        self._note_what_critic_misses(view, obs, None, player)
        return view.batch_actions(self._act(rows, masks, greedy, player))

    def reset(self, ended: Any = None) -> None:
        """Clear the memory before an episode: of all envs, or of those that `ended` [B] marks."""
        if ended is None:
            self._memories.clear()
        if ended is None or np.all(ended):
            self._critic_missed.clear()
        for memory in self._memories.values():
            memory[np.asarray(ended, bool)] = 0

    def probabilities(self, obs: Any, mask: Any = None, player: Any = None) -> Array:
        """The chance of each value of each discrete head when the agent samples, [M]."""
        view = self.view(player)
        if not view.actions.layout.heads:
            raise RlcoreError("This agent's actions are continuous, so they have no probabilities.")
        rows, memory = self._rows(view, obs, mask), self._remembered(1, player)
        return self.action_probabilities(*rows, memory=memory)[0, view.score_columns]

    def value(self, obs: Any, mask: Any = None, player: Any = None, state: Any = None) -> float:
        """The expected discounted return from one observation.

        A critic that was shown the `state()` of a game needs that too.
        """
        return float(self.values(*self._critic_rows(obs, mask, player, state))[0])

    def value_terms(
        self, obs: Any, mask: Any = None, player: Any = None, state: Any = None
    ) -> dict[str, float]:
        """The parts of `value` that each of `algo.value_terms` makes, and the "other" part."""
        rows = self._critic_rows(obs, mask, player, state)
        parts = self.value_parts(self.values(*rows), self.term_values(*rows))
        return {name: float(values[0]) for name, values in parts.items()}

    def q_values(self, obs: Any, mask: Any = None, player: Any = None) -> Array:
        """Q for each action, [M]. With several heads, each entry has the others at their best."""
        view = self.view(player)
        rows = self._rows(view, obs, mask, len(view.actions.layout.heads) > 1)
        return self.action_values(*rows)[0, view.score_columns]

    def view(self, player: Any) -> View:
        """What turns that player's observations and actions into the agent's rows, and back."""
        if self.seats and player is None and self.needs_player:
            raise self.seats.player_needed("call for different play")
        seat = self.seats.seat_of(player) if self.seats else None
        if seat not in self._views:
            hidden = [part for part in self.layout.fields if part.critic_only]
            if self.seats is None or seat is None:
                self._views[seat] = View(self.observations, self.actions, hidden)
            else:
                self._views[seat] = SeatView(self.seats, seat, hidden)
        return self._views[seat]

    def has_met_masks(self, view: View) -> bool:
        """Whether training ever ruled out an action of that player's."""
        is_masked = isinstance(view, SeatView) and view.role_index in self._masked_roles
        return self.met_masks or is_masked or bool(view.actions.layout.parents)

    def save(self, path: str | Path) -> None:
        """Write the agent as it is now to a file, which `rlcore.load` and `init` take."""
        write_checkpoint(writable_agent_file(path), self.checkpoint())

    def checkpoint(self) -> AgentCheckpoint:
        origin = self.require_origin()
        return {
            "config": without_secrets(origin.config),
            "steps": origin.steps,
            "observation_space": space_to_data(self.observations.space),
            "action_space": space_to_data(self.actions.space),
            "env_from_factory": origin.env_from_factory,
            "agent": self.state_dict(),
            "greedy": bool(self.greedy),
        }

    def require_origin(self) -> Origin:
        if self.origin is None:
            raise RlcoreError("This agent comes from no run. Use one from rlcore.train or load.")
        return self.origin

    def new_memory(self, count: int) -> Array:
        """What the agent remembers at the start of `count` episodes, [count, S]."""
        return np.zeros((count, self.memory_size), np.float32)

    def choose(
        self,
        obs: Array,
        mask: Array,
        rng: Array,
        greedy: bool = False,
        epsilon: float = 0.0,
        log_prob: Array | None = None,
        memory: Array | None = None,
        noise: Array | None = None,
    ) -> Array:
        """Legal actions [B, H]. Fills `log_prob` [B], and advances `memory` in place.

        It draws from the streams `rng` [B], unless it is handed `noise`.
        """
        actions, log_probs = self._choose(obs, mask, rng, greedy, epsilon, memory, noise)
        if log_prob is not None:
            log_prob[:] = log_probs
        return actions

    @abstractmethod
    def _choose(
        self,
        obs: Array,
        mask: Array,
        rng: Array,
        greedy: bool,
        epsilon: float,
        memory: Array | None,
        noise: Array | None,
    ) -> tuple[Array, Any]:
        """The actions and their log-probabilities."""

    @abstractmethod
    def values(self, obs: Array, mask: Array, memory: Array | None = None) -> Array:
        """V(s), [B]."""

    def term_values(self, obs: Array, mask: Array, memory: Array | None = None) -> Array:
        """The part of V(s) that each of `reward_terms` makes, [B, terms]."""
        raise RlcoreError("This agent has no values by term. Train one with algo.value_terms.")

    def value_parts(self, value: Array, by_term: Array) -> dict[str, Array]:
        """Values [...] by name, from `term_values` [..., terms] and what those leave of `value`."""
        parts = {name: by_term[..., index] for index, name in enumerate(self.reward_terms)}
        return parts | {unused_key("other", parts): value - by_term.sum(-1)}

    def action_values(self, obs: Array, mask: Array, memory: Array | None = None) -> Array:
        """Q(s, .), [B, M]."""
        raise RlcoreError("This agent has no Q-values: only DQN, PQN and tabular agents do.")

    def action_probabilities(
        self, obs: Array, mask: Array, greedy: bool = False, memory: Array | None = None
    ) -> Array:
        """The chance that `choose` picks each value of each discrete head, [B, M] float64."""
        memory = memory if memory is None else memory.copy()
        action = self.choose(obs, mask, streams(0, len(obs)), True, memory=memory).astype(np.int64)
        return np.concatenate([np.eye(size)[action[:, h]] for h, size in enumerate(self.heads)], 1)

    def split(self, joined: Array) -> list[Array]:
        """Cut [..., M] into one array for each head."""
        return np.split(joined, np.cumsum(self.heads)[:-1], axis=-1)

    def before_update(self, rollout: Rollout) -> None:
        """Adapt to new experience before the algorithm learns from it."""
        if self.seats is None or len(self.seats.roles) == 1:
            self.met_masks = self.met_masks or 0 in rollout.mask.tobytes()  # faster than `all`
        else:
            self._masked_roles |= self.seats.masked_roles(rollout.obs, rollout.mask)

    def after_update(self, rollout: Rollout) -> None:  # noqa: B027
        """Adapt in ways that had to wait, because they change the policy that collected it."""

    def episodes_restarted(self) -> None:  # noqa: B027
        """Forget the episodes in progress, as the env could not be restored."""

    def state_dict(self) -> State:
        """A copy of all that acting needs."""
        return {
            "met_masks": bool(self.met_masks),
            "masked_roles": sorted(self._masked_roles),
            "needs_player": bool(self.needs_player),
        }

    def load_state_dict(self, state: State) -> None:
        self.met_masks, self.needs_player = state["met_masks"], state["needs_player"]
        self._masked_roles = set(state["masked_roles"])

    def _act(self, obs: Array, mask: Array, greedy: bool | None, player: Any) -> Array:
        if len(self._rng) != len(obs):
            self._rng = streams(int(self._rng["rng"][0]), len(obs))
        greedy = self.greedy if greedy is None else greedy
        return self.choose(obs, mask, self._rng, greedy, memory=self._remembered(len(obs), player))

    def _note_what_critic_misses(self, view: View, obs: Any, state: Any, player: Any) -> None:
        if self.memory_size and not self.value_based and not view.suits_critic(obs, state):
            self._critic_missed.add(player)

    def _remembered(self, count: int, player: Any) -> Array:
        memory = self._memories.get(player)
        if memory is not None and self.memory_size and len(memory) != count:
            raise RlcoreError(
                f"The agent remembers {len(memory)} episodes, but was given {count} "
                "observations. Call agent.reset() first."
            )
        if memory is None or len(memory) != count:
            memory = self._memories[player] = self.new_memory(count)
        return memory

    def _rows(
        self, view: View, obs: Any, mask: Any, mask_matters: bool = True
    ) -> tuple[Array, Array]:
        """For the policy, which does without what only a critic sees."""
        rows = view.rows(view.for_policy(obs, self.memory_size > 0))
        return rows, view.masks(self._given_mask(view, obs, mask, mask_matters))

    def _critic_rows(
        self, obs: Any, mask: Any, player: Any, state: Any
    ) -> tuple[Array, Array, Array]:
        view = self.view(player)
        rows, masks = (
            view.rows(obs),
            view.masks(self._given_mask(view, obs, mask, self.value_based)),
        )
        if not self.value_based:
            view.add_state(rows, state)
        if player in self._critic_missed:
            raise RlcoreError(
                "This agent's critic has a memory, and earlier steps left out what only it sees. "
                "From agent.reset() on, give agent.act all that you give agent.value: the keys "
                "in network.critic_only, and a game's state."
            )
        return rows, masks, self._remembered(1, player)

    def _given_mask(self, view: View, obs: Any, mask: Any, matters: bool) -> Any:
        mask = view.observations.embedded_mask(obs) if mask is None else mask
        if mask is None and matters and self.has_met_masks(view):
            raise RlcoreError(
                "This agent was trained with action masks, so it knows nothing of illegal actions. "
                'Pass the env\'s mask, as in agent.act(obs, info["action_mask"]).'
            )
        return mask


CHOOSE = Agent.choose  # compiled rollouts go round it, so they need to know if it is replaced
