"""Acting: batched forward passes, and whole rollouts of a compiled env in one call."""

from typing import Any

import numpy as np

from rlcore.agents.base import Agent
from rlcore.agents.neural import NeuralAgent
from rlcore.compiled.mlp import (
    BLOCK,
    Net,
    forward,
    forward_all,
    inputs_of,
    outputs_of,
    view_network,
)
from rlcore.compiled.threads import rows_worth_a_thread, together
from rlcore.interfaces import Array, BatchEnv, Kernel, Rollout
from rlcore.native.choose import Rule, choose_one
from rlcore.native.features import Encoding, encode_one
from rlcore.native.jit import jit
from rlcore.native.kernel import advance, copy

ENVS_PER_BLOCK = 32  # their states stay in cache for the whole rollout


def accelerate(agent: NeuralAgent, threads: int) -> None:
    forwards = [CompiledForward(agent.model, name, threads) for name in agent.networks]
    agent.forward = dict(zip(agent.networks, forwards, strict=True))
    # Whole rollouts go round these methods, so an agent that overrides one steps through Python.
    if type(agent).choose is Agent.choose and type(agent).scores is NeuralAgent.scores:
        agent.compiled_rollouts = CompiledRollouts(forwards[0], agent.normalizer.encoding)


class CompiledForward:
    """Maps inputs [B, F] to a network's outputs."""

    def __init__(self, model: Any, name: str, threads: int) -> None:
        self.net, self.second_net = (view_network(model, model.get_submodule(name)) for _ in "12")
        self.threaded_rows = 2 * rows_worth_a_thread(self.net, threads)
        self._outputs = int(self.net.layers[-1, 1]) - bool(len(self.net.dueling_heads))

    def __call__(self, inputs: Array) -> Array:
        inputs = np.ascontiguousarray(inputs, np.float32)
        outputs = np.empty((len(inputs), self._outputs), np.float32)
        if len(inputs) < max(self.threaded_rows, 2 * BLOCK):
            forward_all(self.net, inputs, outputs)
        else:
            half = len(inputs) // (2 * BLOCK) * BLOCK
            together(
                lambda: forward_all(self.net, inputs[:half], outputs[:half]),
                lambda: forward_all(self.second_net, inputs[half:], outputs[half:]),
            )
        return outputs


class CompiledRollouts:
    """`Collector._play`, for a compiled env."""

    def __init__(self, actor: CompiledForward, encoding: Encoding) -> None:
        self.actor = actor
        self.encoding = encoding

    def __call__(
        self,
        env: BatchEnv,
        rule: Rule,
        rng: Array,
        out: Rollout,
        pause_from: int,
        active: Array,
        taken: Array,
    ) -> None:
        actor, count = self.actor, env.num_envs
        shared = (
            self.encoding,
            rule,
            rng,
            env.kernel,
            env.obs,
            env.mask,
            out,
            pause_from,
            active,
            taken,
        )
        if out.reward.size < actor.threaded_rows or count < 2 * ENVS_PER_BLOCK:
            _play(actor.net, 0, count, *shared)
        else:
            half = (count + ENVS_PER_BLOCK) // (2 * ENVS_PER_BLOCK) * ENVS_PER_BLOCK
            together(
                lambda: _play(actor.net, 0, half, *shared),
                lambda: _play(actor.second_net, half, count, *shared),
            )


@jit
def _play(
    net: Net,
    first: int,
    last: int,
    encoding: Encoding,
    rule: Rule,
    rng: Array,
    kernel: Kernel,
    obs: Array,
    mask: Array,
    out: Rollout,
    pause_from: int,
    active: Array,
    taken: Array,
) -> None:
    for n in range(first, last):
        taken[n] = 0
    for start in range(first, last, ENVS_PER_BLOCK):
        stop = min(start + ENVS_PER_BLOCK, last)
        inputs = inputs_of(net, stop - start)
        for t in range(len(out.reward)):
            count = 0
            for n in range(start, stop):
                if active[n]:
                    encode_one(encoding, obs[n], inputs[count])
                    count += 1
            if count == 0:
                break
            forward(net, count)
            scores = outputs_of(net, count)

            row = 0
            for n in range(start, stop):
                if not active[n]:
                    continue
                action = out.action[t, n]
                copy(obs[n], out.obs[t, n])
                copy(mask[n], out.mask[t, n])
                out.log_prob[t, n] = choose_one(rule, scores[row], mask[n], rng[n], action)
                after = out.next_obs[t, n], out.next_mask[t, n], out.stats[t, n]
                reward, terminated, truncated = advance(kernel, n, action, *after, obs[n], mask[n])
                out.reward[t, n] = reward
                out.terminated[t, n], out.truncated[t, n] = terminated, truncated
                active[n] = t < pause_from or not (terminated or truncated)
                taken[n] += 1
                row += 1
