name: connect_four
_target_: rlcore.envs.pytorch.PyTorchGame
id: rlcore.envs.pytorch.connect_four:ConnectFour
kwargs: {}
teams: auto
opponent: self
opponent_greedy: false
side: random
pool:
  size: 10
  snapshot_steps: 1_000_000
  tables: 4
  mirror: 1.0
show_seat: false  # the board is shown from the mover's side
critic_state: true
