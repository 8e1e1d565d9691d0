# network=units for lists of units, the CNN for an image, and otherwise the MLP.
name: auto
_target_: rlcore.networks.torsos.Auto
hidden: null
activation: null
layer_norm: false
pad: true
board: false  # whether planes too small to be an image get network=board
