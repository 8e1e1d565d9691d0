# Any two-player PettingZoo game: env=pettingzoo env.id=pettingzoo.classic.tictactoe_v3.
name: pettingzoo
_target_: rlcore.envs.pettingzoo.PettingZooGame
id: null  # a module with env() or parallel_env(), module:Class, or a registered id
kwargs: {}  # for that function or class
opponent: self  # self, random, or a run folder
opponent_greedy: false  # in a game without chance, a greedy opponent plays the same lines for ever
side: random  # first or second of possible_agents, or random for each match
pool:  # for opponent=self
  size: 10
  snapshot_steps: 10_000
  tables: 4
extras: []  # keys of the agent's info that the algorithm gets in rollout.extras
render_mode: null
