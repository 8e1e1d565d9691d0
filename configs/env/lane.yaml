name: lane
_target_: rlcore.envs.lane.env.LaneEnv
opponent: normal  # easy, normal, hard, self, or a run folder
opponent_greedy: true  # whether a saved opponent takes its best action or samples one
side: random  # blue, red, or random for each match
reward:
  kill: 3.0
  death: -3.0
  tower: 0.5
  last_hit: 0.1
  hp: 0.01
  tower_range: 0.0
  win: 5.0
  structure_damage: 0.1
  hero_damage: 0.05
  hanging_back: -0.03
extras: []  # reward terms that the algorithm gets at each step in rollout.extras
pool:  # for opponent=self
  size: 20
  snapshot_steps: 250_000
  tables: 4
  mirror: 0.0
