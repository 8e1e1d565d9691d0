"""What each of two ranks does: `rank.py FOLDER`. It leaves what it saw in FOLDER/RANK.pickle.

One launch does everything, because starting the processes is most of the cost.
"""

import contextlib
import copy
import os
import pickle
import signal
import sys
from pathlib import Path
from unittest import mock

from rlcore import distributed
from rlcore.errors import RlcoreError
from rlcore.runs.parts import Parts
from rlcore.runs.start import resume_run
from rlcore.runs.trainer import Trainer
from tests.helpers import config_of, train

# With so large an epsilon, a step of Adam is proportional to the gradient.
ONE_UPDATE = "num_envs=4 algo.rollout_steps=24 algo.adam_eps=100 algo.lr=10 algo.max_grad_norm=1e6"
UPDATES = {
    "a2c": f"algo=a2c env=cartpole {ONE_UPDATE}",
    "ppo": f"algo=ppo env=pendulum {ONE_UPDATE} algo.epochs=2 algo.minibatch_size=96",
    "ppo in PyTorch": f"env=cartpole compiled=false {ONE_UPDATE} algo.minibatch_size=96",
    "pqn": f"algo=pqn env=cartpole compiled=false {ONE_UPDATE} algo.minibatch_size=96",
}
WHOLE_RUN = "env=cartpole num_envs=4 algo.rollout_steps=32 algo.epochs=2 total_steps=1024"
WHOLE_RUN += " algo.minibatch_size=48 algo.target_kl=1e-4 eval.times=4 eval.periodic_episodes=2"


def learn_from(run, rollout):
    run.agent.before_update(rollout)
    run.algorithm.update(rollout, 0)
    run.agent.after_update(rollout)


def one_update(keys):
    with contextlib.closing(Parts(config_of(keys), None)) as run:
        rollout = run.algorithm.collect(run.collector, 0)
        collected = copy.deepcopy(rollout)
        learn_from(run, rollout)
        return collected, run.agent.state_dict()


def after_each_update(action):
    iterate = Trainer.iterate
    return mock.patch.object(Trainer, "iterate", lambda t: (iterate(t), action(t)))


def refusal(folder, keys):
    try:
        train(folder, keys)
    except RlcoreError as error:
        return str(error)


def main(folder, rank):
    seen = {"updates": {name: one_update(keys) for name, keys in UPDATES.items()}, "agents": []}
    with after_each_update(lambda trainer: seen["agents"].append(trainer.agent.state_dict())):
        seen["whole"] = train(folder / ("whole" if rank == 0 else "untouched"), WHOLE_RUN)

    def second_rank_gets(number):
        return after_each_update(lambda t: rank and t.steps == 384 and os.kill(os.getpid(), number))

    with second_rank_gets(signal.SIGTERM):
        seen["stopped"] = train(folder / "parts", WHOLE_RUN)
    seen["resumed"] = resume_run(folder / "parts", {}, quiet=True)
    faults = "env=cartpole num_envs=3", "env=maze algo=q_learning"
    seen["refusals"] = [refusal(folder / "untouched", keys) for keys in faults]
    (folder / f"{rank}.pickle").write_bytes(pickle.dumps(seen))

    distributed.SECONDS_TO_CALL_DEAD = 5
    with second_rank_gets(signal.SIGSTOP):  # which, like a lost machine, closes no connection
        train(folder / "frozen", WHOLE_RUN, "checkpoint_seconds=1e-9 compiled=false")


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(os.environ["RANK"]))
