name: value_iteration
_target_: rlcore.algorithms.value_iteration.ValueIteration
