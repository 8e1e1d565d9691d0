"""What-if values: what each choice at one moment is worth, found by playing it forward.

episode = rlcore.play_episode(run_dir, seed=0)
print(episode.what_if(step=120, head="skill"))
"""

from rlcore.what_if.episode import Episode
from rlcore.what_if.result import Choice, WhatIf

__all__ = ["Choice", "Episode", "WhatIf"]
