# @package _global_
total_steps: 480_000
