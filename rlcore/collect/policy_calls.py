"""Calls a compiled policy's code from numba's, for one group of envs at a time."""

from typing import Any, NamedTuple

from numba import types

from rlcore.compiler.cpu.code import ENTRY_TYPE
from rlcore.interfaces import Array
from rlcore.native.jit import intrinsic, jit, jit_inlined
from rlcore.native.kernel import copy
from rlcore.native.random import fill_noise

ENVS_PER_GROUP = 64  # their states stay in cache for the whole rollout

# How to draw noise: whether to at all, and then the arguments of `fill_noise`.
NoiseRule = tuple[bool, int, bool, float]


class PolicyCall(NamedTuple):
    """The policy's code, and the arrays that it reads and fills for one group of envs."""

    entry: tuple[int, int, int]  # its address, its table's and its arena's
    fallback: tuple[int, int, int]  # the same for PyTorch, which takes over if a check fails
    obs: Array
    mask: Array
    memory: Array
    noise: Array
    action: Array
    log_prob: Array
    next_memory: Array


@intrinsic
def call_code(typing_context: Any, entry: Any, count: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address, table, arena = (builder.extract_value(arguments[0], i) for i in range(3))
        function = builder.inttoptr(address, ENTRY_TYPE.as_pointer())
        return builder.call(function, [table, arena, address.type(0), arguments[1]])

    return types.int32(entry, types.int64), generate


@jit
def choose_all(
    t: int,
    obs: Array,
    mask: Array,
    arrays: tuple[Any, ...],
    noise_rule: NoiseRule,
    now: tuple[Array, ...],
    out: tuple[Array, Array],
) -> bool:
    """Fill in step `t` of the actions and log-probabilities `out`. False if some group had none."""
    group = PolicyCall(*arrays)
    memory, noise, rng, active = now
    all_chose = True
    for start in range(0, len(active), ENVS_PER_GROUP):
        stop = min(start + ENVS_PER_GROUP, len(active))
        if not act(group, start, stop, noise_rule, (obs, mask, memory, noise, rng), active):
            all_chose = False
            continue
        row = 0
        for n in range(start, stop):
            if active[n]:
                copy(group.action[row], out[0][t, n])
                copy(group.next_memory[row], memory[n])
                out[1][t, n] = group.log_prob[row]
                row += 1
    return all_chose


@jit_inlined
def act(
    group: PolicyCall,
    start: int,
    stop: int,
    noise_rule: NoiseRule,
    now: tuple[Array, ...],
    active: Array,
) -> int:
    """Run the policy for the active envs of a group, and count them. 0 if the policy raised."""
    obs, mask, memory, noise, rng = now
    draws, normals, explores, persistence = noise_rule
    count = 0
    for n in range(start, stop):
        if active[n]:
            if draws:
                fill_noise(rng[n], noise[n], normals, explores, persistence)
            copy(obs[n], group.obs[count])
            copy(mask[n], group.mask[count])
            copy(memory[n], group.memory[count])
            copy(noise[n], group.noise[count])
            count += 1
    if count == 0 or call_code(group.entry, count) == 0:
        return count
    return count if call_code(group.fallback, count) == 0 else 0
