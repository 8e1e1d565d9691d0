# @package _global_
network:
  hidden: [128]
