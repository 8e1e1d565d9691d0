# @package _global_
total_steps: 20_000
