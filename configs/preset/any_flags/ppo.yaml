# @package _global_
normalize:
  observations: false  # standardising would make the rarest flags the loudest inputs
network:
  activation: relu
