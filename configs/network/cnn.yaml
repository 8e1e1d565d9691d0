name: cnn
_target_: rlcore.networks.torsos.CNN
hidden: [256]
activation: relu
layer_norm: false
convolutions: null
pad: true
