run: null  # a run folder, a checkpoint file or a sweep folder; null is the newest under runs/
episodes: null  # null is the run's eval.episodes
seed: 0
greedy: null  # the best action (true) or a sampled one (false); null is as the run was scored
max_episode_steps: null  # where an episode is cut; null is the run's eval.max_episode_steps
output: null  # a JSON file for the results; for compare, an .html or .csv file
video: null  # a .gif or .mp4 file of one episode
replay: null  # an .html page that plays a lane match and explains each decision
export: null  # an .onnx or .pt2 file of the policy, which runs without rlcore
player: null  # whose seat the exported policy plays, in a game whose seats differ
compare: null  # runs, sweeps, folders of them or patterns, for one report on them all
players: null  # run folders and scripted opponents, for a tournament
matches: 200  # for each pair of players
