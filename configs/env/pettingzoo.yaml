# Any PettingZoo game: env=pettingzoo env.id=pettingzoo.classic.tictactoe_v3.
name: pettingzoo
_target_: rlcore.envs.pettingzoo.PettingZooGame
id: null  # a module with env() or parallel_env(), module:Class, or a registered id
kwargs: {}  # for that function or class
teams: auto  # together, apart, or lists of players, as in [[a, b], [c, d]]
opponent: self  # self, random, or a run folder
opponent_greedy: false  # in a game without chance, a greedy opponent plays the same lines for ever
side: random  # the agent's team: first, second, a player's name, or random for each match
pool:  # for opponent=self
  size: 10
  snapshot_steps: 50_000
  tables: 4
  mirror: 0.8  # the share of matches in which the agent plays every team, and learns from all
show_seat: true  # whether the policy is told which seat it plays
critic_state: true  # whether a critic also sees the game's state(), if it has one
workers: 0  # subprocesses that share the games
extras: []  # keys of a player's info that the algorithm gets in rollout.extras
render_mode: null
max_items: 64  # gym.yaml explains these three
units: auto
depends_on: auto
