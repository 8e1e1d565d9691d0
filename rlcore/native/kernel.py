"""Steps any compiled env from compiled code.

An env is three `jit` functions over two NumPy records, its constants and one copy's state:

    reset(params, state)
    observe(params, state, obs, mask)                       fills obs [W] and mask [M]
    step(params, state, action, stats) -> (reward, terminated, truncated)

They are called by address, so their callers are compiled and cached once for all envs.
"""

from typing import Any

import numba
import numpy as np
from numba import types
from numba.core.dispatcher import Dispatcher

from rlcore.interfaces import Array, EnvKernel
from rlcore.native.jit import intrinsic, jit, jit_inlined

_FLOATS, _FLAGS = types.float32[::1], types.boolean[::1]
# What each function returns, and what it takes after the two records.
_RESET = (types.none, ())
_OBSERVE = (types.none, (_FLOATS, _FLAGS))
_STEP = (types.Tuple((types.float64, types.boolean, types.boolean)), (_FLOATS, _FLOATS))


def make_kernel(
    reset: Dispatcher, observe: Dispatcher, step: Dispatcher, params: Array, states: Array
) -> EnvKernel:
    """Compile an env's functions for its records, `params` [1] and `states` [N]."""
    records = numba.from_dtype(params.dtype), numba.from_dtype(states.dtype)
    addresses = []
    for function, (returns, arrays) in ((reset, _RESET), (observe, _OBSERVE), (step, _STEP)):
        function.compile(returns(*records, *arrays))
        compiled: Any = function.overloads[(*records, *arrays)]
        assert compiled.signature.return_type == returns
        addresses.append(compiled.library.get_pointer_to_function(compiled.fndesc.mangled_name))
    raw_states = states.view(np.uint8).reshape(len(states), -1)
    return EnvKernel(
        np.array(addresses, np.int64), params.view(np.uint8), raw_states, raw_states.copy()
    )


def _caller(returns: types.Type, arrays: tuple[types.Type, ...]) -> Any:
    """Build `call(address, params_address, state_address, arrays)`."""
    argument_types = (types.voidptr, types.voidptr, *arrays)  # numba passes records as pointers

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address, params, state, packed = arguments
        convention = context.call_conv
        function_type = convention.get_function_type(returns, argument_types)
        pointer_type = context.get_value_type(types.voidptr)
        values = [builder.inttoptr(record, pointer_type) for record in (params, state)]
        values += [builder.extract_value(packed, index) for index in range(len(arrays))]
        function = builder.inttoptr(address, function_type.as_pointer())
        status, result = convention.call_function(
            builder, function, returns, argument_types, values
        )
        with builder.if_then(status.is_error, likely=False):
            convention.return_status_propagate(builder, status)
        return result

    @intrinsic
    def call(typing_context: Any, address: Any, params: Any, state: Any, packed: Any) -> Any:
        return returns(types.int64, types.uintp, types.uintp, types.Tuple(arrays)), generate

    return call


_reset, _observe, _step = _caller(*_RESET), _caller(*_OBSERVE), _caller(*_STEP)


@jit
def restart(kernel: EnvKernel, index: int, obs: Array, mask: Array) -> None:
    """Begin an episode in env `index`, and fill its obs [W] and mask [M]."""
    params, state = kernel.params.ctypes.data, kernel.states[index].ctypes.data
    _reset(kernel.functions[0], params, state, ())
    _observe(kernel.functions[1], params, state, (obs, mask))


@jit_inlined
def advance(
    kernel: EnvKernel,
    index: int,
    action: Array,
    next_obs: Array,
    next_mask: Array,
    stats: Array,
    obs: Array,
    mask: Array,
) -> tuple[float, bool, bool]:
    """Step env `index`. `next_obs` and `next_mask` precede any reset; `obs`, `mask` follow it."""
    params, state = kernel.params.ctypes.data, kernel.states[index].ctypes.data
    reward, terminated, truncated = _step(kernel.functions[2], params, state, (action, stats))
    _observe(kernel.functions[1], params, state, (next_obs, next_mask))
    if terminated or truncated:
        copy(kernel.states[index], kernel.endings[index])
        restart(kernel, index, obs, mask)
    else:
        copy(next_obs, obs)
        copy(next_mask, mask)
    return reward, terminated, truncated


@jit_inlined
def copy(source: Array, target: Array) -> None:
    """`target[:] = source` for vectors, without numba's allocating check for overlap."""
    if len(source) != len(target):
        raise ValueError("An array has the wrong width.")
    for index in range(len(source)):
        target[index] = source[index]
