# For a Sequence, or padded units: the same layers for each unit, and then a pool of them all.
name: units
_target_: rlcore.networks.torsos.Units
unit_hidden: [32]
hidden: null  # of the layers after the pool; with null, as network=auto has them
activation: null
layer_norm: false
