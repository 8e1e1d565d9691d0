# Any Gymnasium env: env=gym env.id=Hopper-v5, or env.id=my_module:MyEnv-v0.
name: gym
_target_: rlcore.envs.gym.GymEnv
id: null
kwargs: {} # for gymnasium.make, max_episode_steps included
wrappers: [] # innermost first: a class name, or {_target_: name, ...its arguments}
atari_preprocessing: auto # auto: for Atari screens, unless wrappers are listed
info_stats: [] # keys of an episode's last info to chart and report, such as is_success
extras: [] # keys of each step's info that the algorithm gets in rollout.extras, such as cost
workers: 0 # subprocesses that share the envs; 0 steps them in this process
render_mode: null
max_items: 64 # the most items in a Sequence of the observation
units: auto # padded arrays and their presence flags, as in {enemies: alive} or {enemies: 0}
depends_on: auto # the parent of each head whose mask is a table, as in {target: skill}
