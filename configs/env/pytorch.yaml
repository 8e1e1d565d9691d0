# An env written in PyTorch. env=my_module.MyEnv is short for env=pytorch env.id=my_module:MyEnv.
name: pytorch
_target_: rlcore.envs.pytorch.PyTorchEnv
id: null  # module:Class, for a subclass of TorchEnv
kwargs: {}  # for its constructor
max_items: 64  # gym.yaml explains these three
units: auto
depends_on: auto
