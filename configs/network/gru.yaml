# A torso with memory, for PPO, A2C, REINFORCE and PQN.
name: gru
_target_: rlcore.networks.torsos.GRU
hidden: [64]
activation: relu
layer_norm: false
memory_size: 64
sequence_length: 16
