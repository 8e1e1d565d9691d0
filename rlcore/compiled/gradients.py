"""The gradients of the three losses (policy, value, TD) on `rows` of a batch.

Each writes its network's part of the flat `gradient`, and returns the figures that it measured.
"""

import math
from typing import Any

import numpy as np

from rlcore.compiled.elementwise import ONE, ZERO, exp_of_nonpositive, fill_zero
from rlcore.compiled.mlp import (
    BLOCK,
    Net,
    backward,
    begin_backward,
    forward_rows,
    outputs_of,
    spare_of,
)
from rlcore.interfaces import Array
from rlcore.learners.batches import PolicyBatch, PolicyTerms, TDBatch, TDTerms
from rlcore.native.choose import LOG_SQRT_2PI, best_legal
from rlcore.native.jit import jit

ILLEGAL = np.float32(-1e30)


@jit
def value_gradient(
    critic: Net, batch: PolicyBatch, rows: Array, value_coef: float, gradient: Array
) -> float:
    """Returns the value loss."""
    begin_backward(critic, gradient)
    loss = 0.0
    for start in range(0, len(rows), BLOCK):
        block = rows[start : start + BLOCK]
        forward_rows(critic, batch.inputs, block)
        values = outputs_of(critic, len(block))
        for index in range(len(block)):
            error = values[index, 0] - batch.target[block[index]]
            loss += error * error
            values[index, 0] = 2 * value_coef * error / len(rows)
        backward(critic, len(block), gradient)
    return loss / len(rows)


@jit
def policy_gradient(
    actor: Net,
    heads: Array,
    log_std_start: int,
    batch: PolicyBatch,
    rows: Array,
    terms: PolicyTerms,
    gradient: Array,
) -> tuple[float, float, float, float]:
    """Returns the policy loss, the entropy, the approximate KL and the clip fraction."""
    begin_backward(actor, gradient)
    continuous = 0 if len(heads) else batch.action.shape[1]
    log_std = actor.weights[log_std_start : log_std_start + continuous]
    log_std_gradient = gradient[log_std_start : log_std_start + continuous]
    fill_zero(log_std_gradient)
    share = 1 / len(rows)
    entropy_slope = -terms.entropy_coef * share
    loss = entropy = kl = clipped = 0.0

    for start in range(0, len(rows), BLOCK):
        block = rows[start : start + BLOCK]
        forward_rows(actor, batch.inputs, block)
        scores = outputs_of(actor, len(block))
        exponentials = spare_of(actor)[: scores.size].reshape(scores.shape)
        if len(heads):
            for index in range(len(block)):
                _mask_and_shift(scores[index], batch.mask[block[index]], heads)
            exp_of_nonpositive(scores.reshape(scores.size), spare_of(actor))

        for index in range(len(block)):
            row, outputs = block[index], scores[index]
            action = batch.action[row]
            if len(heads):
                log_prob = _softmax(outputs, exponentials[index], heads, action)
            else:
                log_prob = _standardise(outputs, log_std, action)

            advantage = batch.advantage[row]
            objective, slope = log_prob * advantage, 1.0 * advantage
            if not math.isnan(terms.clip):
                log_ratio = log_prob - batch.log_prob[row]
                ratio = math.exp(log_ratio)
                if advantage > 0:
                    bounded = min(ratio, 1 + terms.clip)
                else:
                    bounded = min(max(ratio, 1 - terms.clip), terms.dual_clip)
                objective = bounded * advantage
                slope = objective if bounded == ratio or math.isnan(ratio) else 0.0
                kl += ratio - 1 - log_ratio
                clipped += abs(ratio - 1) > terms.clip
            loss -= objective

            slopes = np.float32(-slope * share), np.float32(entropy_slope)
            if len(heads):
                entropy += _softmax_backward(outputs, exponentials[index], heads, action, *slopes)
            else:
                entropy += _gaussian_backward(outputs, log_std, log_std_gradient, *slopes)
        backward(actor, len(block), gradient)
    return loss * share, entropy * share, kl * share, clipped * share


@jit
def _mask_and_shift(logits: Array, mask: Array, heads: Array) -> None:
    """Move each head's largest legal logit to 0."""
    for index in range(len(logits)):
        logit = logits[index]
        logits[index] = logit if mask[index] else ILLEGAL
    start = 0
    for h in range(len(heads)):
        head, largest = logits[start : start + heads[h]], ILLEGAL
        for index in range(len(head)):
            largest = max(largest, head[index])
        for index in range(len(head)):
            head[index] -= largest
        start += heads[h]


@jit
def _softmax(logits: Array, exponentials: Array, heads: Array, action: Array) -> float:
    """Turn the arrays into log-probabilities and probabilities, and return the action's."""
    start, log_prob = 0, 0.0
    for h in range(len(heads)):
        head, weights = logits[start : start + heads[h]], exponentials[start:]
        total = ZERO
        for index in range(len(head)):
            total += weights[index]
        log_total, inverse = math.log(total), ONE / total
        for index in range(len(head)):
            head[index] -= log_total
            weights[index] *= inverse
        log_prob += head[int(action[h])]
        start += heads[h]
    return log_prob


@jit
def _softmax_backward(
    log_probs: Array, probs: Array, heads: Array, action: Array, slope: float, entropy_slope: float
) -> float:
    """Replace `log_probs` by the logits' gradient, and return the entropy.

    The slopes are the loss's derivatives by the action's log-probability and by the entropy.
    """
    start, total = 0, 0.0
    for h in range(len(heads)):
        head, chances = log_probs[start : start + heads[h]], probs[start:]
        entropy: Any = ZERO
        for index in range(len(head)):
            entropy -= chances[index] * head[index]
        for index in range(len(head)):
            head[index] = -chances[index] * (slope + entropy_slope * (head[index] + entropy))
        head[int(action[h])] += slope
        total += entropy
        start += heads[h]
    return total


@jit
def _standardise(means: Array, log_std: Array, action: Array) -> float:
    """Replace `means` by the action's noise, and return its log-probability."""
    log_prob = 0.0
    for index in range(len(means)):
        means[index] = (action[index] - means[index]) * math.exp(-log_std[index])
        log_prob -= 0.5 * means[index] ** 2 + log_std[index] + LOG_SQRT_2PI
    return log_prob


@jit
def _gaussian_backward(
    noise: Array, log_std: Array, log_std_gradient: Array, slope: float, entropy_slope: float
) -> float:
    """Replace `noise` by the means' gradient, and return the entropy."""
    entropy = 0.0
    for index in range(len(noise)):
        log_std_gradient[index] += slope * (noise[index] ** 2 - 1) + entropy_slope
        noise[index] *= slope * math.exp(-log_std[index])
        entropy += log_std[index] + LOG_SQRT_2PI + 0.5
    return entropy


@jit
def td_gradient(
    online: Net,
    target: Net,
    heads: Array,
    batch: TDBatch,
    rows: Array,
    terms: TDTerms,
    gradient: Array,
) -> float:
    """Returns the TD loss."""
    begin_backward(online, gradient)
    goals = spare_of(target)
    loss = 0.0
    for start in range(0, len(rows), BLOCK):
        block = rows[start : start + BLOCK]
        q, next_q = outputs_of(online, len(block)), outputs_of(target, len(block))
        forward_rows(target, batch.next_inputs, block)
        if terms.double:
            forward_rows(online, batch.next_inputs, block)
        selector_q = q if terms.double else next_q
        for index in range(len(block)):
            row, first, next_value = block[index], 0, 0.0
            for h in range(len(heads)):
                legal = batch.next_mask[row, first : first + heads[h]]
                next_value += next_q[index, first + best_legal(selector_q[index, first:], legal)]
                first += heads[h]
            goals[index] = batch.reward[row] + batch.discount[row] * next_value

        forward_rows(online, batch.inputs, block)
        for index in range(len(block)):
            action, first, error = batch.action[block[index]], 0, -1.0 * goals[index]
            for h in range(len(heads)):
                error += q[index, first + int(action[h])]
                first += heads[h]
            bounded = (
                math.copysign(terms.huber_delta, error) if abs(error) > terms.huber_delta else error
            )
            loss += bounded * (2 * error - bounded)
            fill_zero(q[index])
            first = 0
            for h in range(len(heads)):
                q[index, first + int(action[h])] = 2 * bounded / len(rows)
                first += heads[h]
        backward(online, len(block), gradient)
    return loss / len(rows)
