_target_: residual.Residual
width: 32
blocks: 1
