"""Plays a compiled policy in an env that the compiler steps all at once, with no Python between."""

from typing import Any

from numba import types
from numba.core import cgutils

from rlcore.collect.policy_calls import call_code, choose_all
from rlcore.interfaces import Array, BatchKernel, Rollout
from rlcore.native.jit import intrinsic, jit
from rlcore.native.kernel import copy
from rlcore.native.laps import ACTING, ENV, NEITHER, lap
from rlcore.native.random import draw_noise


@jit
def play_batches(
    first: int,
    obs: Array,
    mask: Array,
    policy: tuple[Any, ...],
    env: tuple[Any, ...],
    fields: tuple[Any, ...],
    laps: Array,
) -> int:
    """Fill the rollout's steps from `first` on. `policy` has the last arguments of `choose_all`.

    Returns the first step that the env's code could not take, with its actions chosen and the env
    as it was, or else the rollout's length.
    """
    kernel, out = BatchKernel(*env), Rollout(*fields)
    memory = policy[2][0]
    for t in range(first, len(out.reward)):
        for n in range(len(obs)):
            copy(obs[n], out.obs[t, n])
            copy(mask[n], out.mask[t, n])
            copy(memory[n], out.memory[t, n])
        lap(laps, NEITHER)
        if not choose_all(t, obs, mask, *policy):
            return t
        lap(laps, ACTING)
        if not _step(kernel, out.action[t]):
            return t
        lap(laps, ENV)
        for n in range(len(obs)):
            out.reward[t, n] = kernel.reward[n]
            out.terminated[t, n], out.truncated[t, n] = kernel.terminated[n], kernel.truncated[n]
            copy(kernel.next_obs[n], out.next_obs[t, n])
            copy(kernel.next_mask[n], out.next_mask[t, n])
            copy(memory[n], out.next_memory[t, n])
            if kernel.terminated[n] or kernel.truncated[n]:
                memory[n] = 0
    return len(out.reward)


@jit
def _step(kernel: BatchKernel, actions: Array) -> bool:
    for n in range(len(actions)):
        copy(actions[n], kernel.action[n])
        kernel.rng_before[n] = kernel.rng[n].rng
    draw_noise(kernel.rng, kernel.noise, 0, True, 0.0)
    is_sound = call_code(kernel.entry, len(actions)) == 0
    for n in range(len(actions)):
        is_sound &= kernel.is_sound[n]
    if not is_sound:
        for n in range(len(actions)):
            kernel.rng[n].rng = kernel.rng_before[n]
        return False
    for move in kernel.carry:
        _copy_bytes(move[0], move[1], move[2])
    return True


@intrinsic
def _copy_bytes(typing_context: Any, source: Any, target: Any, size: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        source, target = (builder.inttoptr(address, cgutils.voidptr_t) for address in arguments[:2])
        cgutils.raw_memcpy(builder, target, source, arguments[2], 1)

    return types.none(types.int64, types.int64, types.int64), generate
