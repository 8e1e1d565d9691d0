name: maze
_target_: rlcore.envs.finite.maze.MazeEnv
# "#" wall, "." floor, "S" start, "G" goal, "T" trap
layout: |
  S..#....
  .#.#.##.
  .#......
  .##T.#T.
  .....#..
  .#T#...G
file: null
slip: 0.1
step_reward: -0.01
goal_reward: 1.0
trap_reward: -1.0
max_steps: null  # 10 * (rows + columns), and at least 200
