"""The keys of `configs/evaluate.yaml`."""

from dataclasses import dataclass
from pathlib import PurePath

from rlcore.keys.run import Episodes
from rlcore.keys.types import Count, Natural

_SUFFIXES = {"video": (".gif", ".mp4"), "replay": (".html",), "export": (".onnx", ".pt2")}


@dataclass(kw_only=True)
class EvaluateSettings:
    run: str | None
    episodes: Episodes | None
    seed: Natural
    greedy: bool | None
    max_episode_steps: Count | None
    output: str | None
    video: str | None
    replay: str | None
    export: str | None
    player: str | None
    compare: list[str] | str | None
    players: list[str] | None
    matches: Episodes

    def __post_init__(self) -> None:
        report = {"output": (".html", ".csv")} if self.compare is not None else {}
        for key, suffixes in (_SUFFIXES | report).items():
            file = getattr(self, key)
            if file is not None and PurePath(file).suffix.lower() not in suffixes:
                raise ValueError(f"{key}={file} should be a file ending in {' or '.join(suffixes)}")
        if self.player is not None and self.export is None:
            raise ValueError("player chooses the seat for export. To score one, type env.side")
        if self.compare in ("", []):
            raise ValueError("compare should name runs, as in compare=[RUN_A,RUN_B]")
        if self.players is not None and len(self.players) < 2:
            raise ValueError("players should list two or more, as in players=[RUN_DIR,random]")
