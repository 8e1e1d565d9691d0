name: mlp
_target_: rlcore.networks.torsos.MLP
hidden: [64, 64]
activation: tanh
layer_norm: false
