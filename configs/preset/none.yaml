# @package _global_
# No tuned settings.
