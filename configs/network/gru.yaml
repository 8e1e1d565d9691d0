# A torso with memory, for PPO, A2C and REINFORCE.
name: gru
_target_: rlcore.networks.torsos.GRU
hidden: [64]
activation: relu
memory_size: 64
sequence_length: 16
