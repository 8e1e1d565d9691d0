name: board
_target_: rlcore.networks.torsos.Board
hidden: [64]
activation: relu
layer_norm: false
channels: 16
blocks: 3
