"""Trains one PPO case in rejax: `run_rejax.py CASE SEED`."""

import json
import sys
import time

import jax
from cases import CASES, EVALUATION_EPISODES
from rejax import PPO
from rejax.evaluate import evaluate


def main(name: str, seed: int) -> None:
    case = CASES[name]
    keys = case.keys
    algorithm = PPO.create(
        env="CartPole-v1",
        total_timesteps=case.steps,
        num_envs=case.num_envs,
        num_steps=keys["rollout_steps"],
        num_epochs=keys["epochs"],
        num_minibatches=case.num_envs * keys["rollout_steps"] // keys["minibatch_size"],
        learning_rate=keys["lr"],
        gamma=case.gamma,
        gae_lambda=keys["gae_lambda"],
        clip_eps=keys["clip"],
        ent_coef=keys["entropy_coef"],
        vf_coef=keys["value_coef"],
        max_grad_norm=keys["max_grad_norm"],
        agent_kwargs={"hidden_layer_sizes": tuple(case.hidden), "activation": case.activation},
        eval_freq=case.steps,
        skip_initial_evaluation=True,
    ).replace(eval_callback=lambda *_: ())  # so that only training is timed
    key = jax.random.PRNGKey(seed)
    train = jax.jit(algorithm.train).lower(key).compile()

    print("Learner: ready", flush=True)
    started = time.perf_counter()
    state, _ = jax.block_until_ready(train(key))
    seconds = time.perf_counter() - started

    def greedy(obs: jax.Array, _: jax.Array) -> jax.Array:
        return algorithm.actor.apply(
            state.actor_ts.params, obs[None], method="_action_dist"
        ).mode()[0]

    _, returns = evaluate(greedy, key, algorithm.env, algorithm.env_params, EVALUATION_EPISODES)
    steps = int(state.global_step)
    print(json.dumps({"steps": steps, "seconds": seconds, "score": float(returns.mean())}))


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
