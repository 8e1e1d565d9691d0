"""Gathers what the runs found wrong with themselves, by headline and by setting."""

from dataclasses import dataclass

from rlcore.sweeps.folder import Outcome
from rlcore.sweeps.wording import counted

UNTRAINED = "The agent is no better than when untrained"


@dataclass
class Share:
    """The runs of one setting that have a finding."""

    setting: str
    count: str  # such as `2 of 5 seeds`
    sentences: list[tuple[str, str]]  # each with the name of its run


@dataclass
class Finding:
    headline: str
    shares: list[Share]


def headlines(outcome: Outcome) -> set[str]:
    return set(map(_headline, _sentences(outcome)))


def gather_findings(settings: list[tuple[str, str, list[Outcome]]]) -> list[Finding]:
    """Each setting is a label, the word for one of its runs, and those runs."""
    shares: dict[str, list[Share]] = {}
    for label, noun, outcomes in settings:
        runs = [o for o in outcomes if o.status in ("finished", "failed") or _sentences(o)]
        by_headline: dict[str, list[tuple[str, str]]] = {}
        for run in runs:
            for sentence in _sentences(run):
                by_headline.setdefault(_headline(sentence), []).append((run.job.name, sentence))
        for headline, sentences in by_headline.items():
            count = f"{len(dict(sentences))} of {counted(len(runs), noun)}"
            shares.setdefault(headline, []).append(Share(label, count, sentences))
    return [Finding(headline, found) for headline, found in shares.items()]


def _sentences(outcome: Outcome) -> list[str]:
    return outcome.summary.get("findings", [])


def _headline(sentence: str) -> str:
    return sentence.partition(":")[0].strip().removesuffix(".")
