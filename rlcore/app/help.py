"""The text of `--help`, and of other advice on what to type."""

import re
import textwrap

from rlcore.keys.defaults import CONFIG_DIR, DEFAULT_CHOICES
from rlcore.keys.spelling import quoted

_TRAIN = """\
Train an agent.

  {train} algo=ppo env=lane
  {train} algo=dqn env=gym env.id=my_module:MyEnv-v0 +env.kwargs.size=8
  {train} -m algo=ppo env=lane gamma=0.5,0.9,0.99 seed=0,1,2
  {train} -m env=acrobot hydra/sweeper=optuna 'algo.lr=tag(log,interval(1e-4,1e-2))'
  {train} resume=RUN_DIR total_steps=2e6

Choices (the default first). Each pair of algo and env brings its tuned settings.
  algo      {algo}
  env       {env}
  network   {network}
A class of your own is a choice too, as in algo=my_module.MyAlgo or network=my_module.MyNet.

Keys
  gamma                the discount, 0 to 1 (algo.gamma is the same key)
  seed, num_envs
  total_steps          environment steps over all envs; 1e6 works
  device               auto, cpu, cuda or cuda:N
  threads              auto, or the CPU threads for this run
  compiled             auto, true or false: the compiled CPU learner
  precision            float32 or bfloat16: of the products in a gradient step
  profile              true lists the compiled kernels, with their times and lines
  algo.lr, algo.rollout_steps, network.hidden=[64,64], env.opponent=hard, ...
  stop_at              end the run once an evaluation's mean return reaches this
  init                 a run folder whose agent the new run starts from
  resume               a run folder to carry on in place
  hydra.run.dir        where a run goes (default: a new folder under runs/)
  hydra.sweep.dir      where a sweep goes; name it again to carry a sweep on
  hydra/launcher       joblib runs a sweep's jobs in parallel, submitit_slurm on a cluster
  hydra/sweeper        optuna searches ranges, for hydra.sweeper.n_trials trials

Options
  -m, --multirun       run every combination of comma-separated values, and compare them
  --cfg job            print every key with the value that it would have, and stop
  --config-dir DIR     also use the config files in DIR, such as DIR/algo/mine.yaml
  --config-name FILE   read settings from a YAML file
  --hydra-help         list Hydra's other options, such as --info and --cfg hydra
"""

_EVALUATE = """\
Evaluate a trained agent.

  {evaluate} run=RUN_DIR episodes=500 seed=7 output=result.json
  {evaluate} run=RUN_DIR env.opponent=hard video=match.gif
  {evaluate} run=SWEEP_DIR
  {evaluate} 'compare=[RUN_A,RUN_B,runs/*_lane]'
  {evaluate} 'players=[RUN_A,RUN_B,hard]'

Keys, with their defaults. env.KEY=VALUE changes the run's env.
{keys}"""


def train_help(train: str) -> str:
    choices = {}
    for group, default in DEFAULT_CHOICES.items():
        names = sorted(file.stem for file in (CONFIG_DIR / group).glob("*.yaml"))
        listed = ", ".join(sorted(names, key=lambda name: name != default))
        choices[group] = ("\n" + " " * 12).join(textwrap.wrap(listed, 84))
    return _TRAIN.format(train=train, **choices)


def evaluate_help(evaluate: str) -> str:
    lines = (CONFIG_DIR / "evaluate.yaml").read_text("utf-8").splitlines()
    return _EVALUATE.format(evaluate=evaluate, keys="".join(f"  {line}\n" for line in lines))


def compare_argument(paths: list[str]) -> str:
    """With quotes only where Hydra needs them, since the shell's own go around it."""
    words = [
        path if re.fullmatch(r"[\w./*?-]+", path, re.ASCII) else quoted(path) for path in paths
    ]
    return f"compare=[{','.join(words)}]"
