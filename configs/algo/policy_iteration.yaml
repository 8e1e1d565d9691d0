name: policy_iteration
_target_: rlcore.algorithms.policy_iteration.PolicyIteration
