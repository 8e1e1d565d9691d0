name: mdp
_target_: rlcore.envs.finite.mdp_file.MDPFileEnv
file: null
text: null  # a run keeps the file's contents here
max_steps: 200
