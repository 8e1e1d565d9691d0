name: skirmish
_target_: rlcore.envs.pytorch.PyTorchGame
id: rlcore.envs.pytorch.skirmish:Skirmish
kwargs: {}
teams: auto
opponent: script
opponent_greedy: false
side: random
pool:  # for opponent=self
  size: 10
  snapshot_steps: 1_000_000
  tables: 4
  mirror: 0.8
show_seat: false  # the heroes are alike
critic_state: true
max_items: 64
units: auto
depends_on: auto
