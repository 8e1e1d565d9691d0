name: cnn
_target_: rlcore.networks.torsos.CNN
hidden: [256]
activation: relu
convolutions: null
pad: true
