"""Saves and restores whatever an algorithm keeps in its attributes, as plain data.

Resuming runs `start` again, so every object that `start` made is there, under the same path. A
checkpoint describes what training has done to each, and each is then changed in place. Only the
objects that came later are made anew.

    keeper      what the trainer calls
    kinds       how each kind of object is taken apart into named parts, and given them back
    origins     what `start` left, by path
    records     what a checkpoint holds of one object
    saving      writes the records, and `restoring` follows them
    making      recipes for the objects that came after `start`
    classes     which classes a checkpoint may name
    moving      puts the tensors on the device
"""
