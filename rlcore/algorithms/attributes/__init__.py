"""Saves and restores whatever an algorithm keeps in its attributes, as plain data.

Resuming runs `start` again, so every object that `start` made is there, under the same path. A
checkpoint describes what training has done to each, and each is then changed in place. Only the
objects that came later are made anew.
"""
