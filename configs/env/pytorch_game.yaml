# A game written in PyTorch, as env=my_module.MyGame chooses. pettingzoo.yaml explains the keys.
name: pytorch_game
_target_: rlcore.envs.pytorch.PyTorchGame
id: null  # module:Class, for a subclass of TorchGame
kwargs: {}
teams: auto
opponent: self
opponent_greedy: false
side: random
pool:
  size: 10
  snapshot_steps: 200_000
  tables: 4
  mirror: 0.8
show_seat: true
critic_state: true
max_items: 64  # gym.yaml explains these three
units: auto
depends_on: auto
