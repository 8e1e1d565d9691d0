"""Lists and counts, as a report's sentences give them."""

_NUMBERS = ("no", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")


def listed(labels: list[str], most: int = 4) -> str:
    if len(labels) > most:
        labels = [*labels[: most - 1], f"{len(labels) - most + 1} more"]
    return " and ".join(filter(None, [", ".join(labels[:-1]), labels[-1]]))


def plural(count: int, noun: str) -> str:
    return noun if count == 1 else f"{noun}s"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {plural(count, noun)}"


def in_words(count: int) -> str:
    """For a count that stands among scores, where digits would look like one more."""
    return _NUMBERS[count] if count < len(_NUMBERS) else f"{count:,}"
