"""The lane game: a one-against-one MOBA lane. docs/lane.md gives the rules.

constants.py, state.py   the numbers, and the records that hold a match
geometry.py              distances and ranges
hero.py, defences.py     what heroes do; what minions and towers do
rules.py                 one step of a match, and its reward terms
view.py                  the observation and the masks
scripts.py               the scripted opponents
env.py, keys.py          the one-player batched form, and its keys
seats.py                 both seats at once, for mirror matches
match.py, parallel.py    one two-player match, and its PettingZoo form
picture.py, viewer/      drawing, and the replay page
"""
