"""Why a function is left to PyTorch, in words for the log, and what to write instead."""

PASS_IT_IN = "work the value out in `terms` or `batch`, and pass it in"
RETURN_IT = "return the value among the metrics, or keep it in a tensor that changes in place"
KEEP_TENSORS = "keep it a tensor, and choose with torch.where"
DRAW_IN_PYTORCH = "draw with torch.rand or torch.randn, and no generator of your own"
USE_OTHER_OPERATIONS = "write it with the operations that docs/compiler.md lists"


class Unsupported(Exception):
    """Names what the compiler cannot do. The text completes "the loss has ..."."""

    call: int | None = None  # which of a trace's calls, if it was one


def fallback_reason(what: str, place: str, advice: str) -> str:
    where = f" at {place}" if place else ""
    return f"{what}{where}; {advice}"
