# An env's own Gymnasium VectorEnv: env=vector env.id=CartPole-v1, or env.id=my_module:MyVectorEnv.
name: vector
_target_: rlcore.envs.gym.GymVectorEnv
id: null
kwargs: {} # for gymnasium.make_vec
wrappers: [] # vector wrappers, innermost first: a class name, or {_target_: name, ...its arguments}
info_stats: [] # keys of an episode's last info to chart and report, such as is_success
extras: [] # keys of each step's info that the algorithm gets in rollout.extras, such as cost
render_mode: null
max_items: 64  # gym.yaml explains these three
units: auto
depends_on: auto
