name: spread
_target_: rlcore.envs.pytorch.PyTorchGame
id: rlcore.envs.pytorch.spread:Spread
kwargs: {agents: 3}
teams: auto
opponent: self
opponent_greedy: false
side: random
pool:
  size: 10
  snapshot_steps: 1_000_000
  tables: 4
  mirror: 1.0
show_seat: false  # the agents are interchangeable
critic_state: true
