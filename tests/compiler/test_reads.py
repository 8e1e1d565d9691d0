"""However a function spells a read, the guards see it. Each Python has other bytecode for these."""

import contextlib
import dis
import functools
from types import SimpleNamespace

import numpy as np
import pytest

from rlcore.compiler import audit
from rlcore.compiler.function import Compiled, Options
from rlcore.compiler.guards import layouts, opcodes, reads


@pytest.fixture(autouse=True)
def guards_alone(monkeypatch):
    monkeypatch.setattr(audit, "is_due", lambda calls: False)


class Base:
    weight = 0.7

    def scaled(self, factor):
        return factor * self.weight


class Holder(Base):
    def through_super(self):
        return super().scaled(1)

    def __enter__(self):
        return self.weight

    def __exit__(self, *_):
        pass

    def __getitem__(self, index):
        return self.weight

    def __format__(self, spec):
        return str(self.weight)

    def __iter__(self):
        yield self.weight


def same(x):
    return x


# fmt: off
def over_several_lines(a):
    return (
        a
        .weight
    )


def renamed_within_a_line(a):
    b = Base(); b = a; return b.weight  # noqa: E702
# fmt: on


def renamed(a):
    b = a
    return b.weight


def swapped(a):
    b = Base()
    a, b = b, a
    return b.weight


def in_a_long_comprehension(a):
    weights = [
        a.weight  # the name is the argument's too
        for a in (Base(), a)
    ]
    return weights[1]


def in_a_with_statement(a):
    with a as weight:
        return weight


def in_a_handler(a):
    try:
        raise KeyError(a)
    except KeyError as error:
        return error.args[0].weight


def in_a_finally_clause(a):
    b = Base()
    with contextlib.suppress(KeyError):
        try:
            raise KeyError
        finally:
            b = a
    return b.weight


def in_a_pattern(a):
    match {"holders": [a]}:
        case {"holders": [first]}:
            return first.weight


def in_an_annotated_function(a):
    def inner(holder: Holder = a) -> float:
        return holder.weight

    return inner()


def rebound_by_an_inner_function(a):
    b = OTHER

    def rebind():
        nonlocal b
        b = a

    return (rebind(), b.weight)[1]


def augmented(a):
    total = SimpleNamespace(sum=0)
    total.sum += a.weight
    return total.sum


OTHER = Base()
SPELLINGS = {
    "two variables at once": lambda a, b=1: b * a.weight,
    "the first of two variables": lambda a, b=1: (a, b)[0].weight,
    "a result": lambda a: same(a).weight,
    "either branch": lambda a: (a if a else OTHER).weight,
    "a short circuit": lambda a: (a or OTHER).weight,
    "a walrus": lambda a: (b := a) and b.weight,
    "a comprehension": lambda a: max([x.weight for x in [a]]),
    "a generator": lambda a: sum(x.weight for x in [a]),
    "any": lambda a: 0.7 + any(x.weight > 1 for x in [a]),
    "a closure": lambda a: (lambda: a.weight)(),
    "a subscript": lambda a: a[0],
    "a slice": lambda a: a[1:2],
    "an f-string": lambda a: float(f"{a}"),
    "unpacking": lambda a: same(*a),
    "keywords": lambda a: same(x=a).weight,
    "a partial": lambda a: functools.partial(Base.scaled, a)(1),
    "super": lambda a: a.through_super(),
}
SPELLINGS |= {
    function.__name__: function
    for function in (
        *(over_several_lines, renamed, renamed_within_a_line, swapped, in_a_long_comprehension),
        *(in_a_with_statement, in_a_handler, in_a_finally_clause, in_a_pattern),
        *(in_an_annotated_function, rebound_by_an_inner_function, augmented),
    )
}


def compiled(read, holder):
    """A function of nothing that gives `read(holder)`, and what lies behind it."""
    function = Compiled(lambda batch, terms: (batch.x * read(holder),), Options(), "it")
    batch = SimpleNamespace(x=np.ones(1, np.float32))
    return lambda: function(batch, SimpleNamespace())[0].item(), function


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_change_is_seen(spelling):
    holder, read = Holder(), SPELLINGS[spelling]
    call, function = compiled(read, holder)
    assert [call(), call()] == pytest.approx([0.7, 0.7])
    for holder.weight in (1.7, 0.7):  # it first hides the class's, and then changes
        assert call() == pytest.approx(read(holder))
    assert not function.fallback_reason


@pytest.mark.parametrize(
    ("part", "value"),
    [
        ("__defaults__", (1.7,)),
        ("__kwdefaults__", {"factor": 2}),
        ("__code__", (lambda holder, weight=0, *, factor=0: -weight).__code__),
    ],
)
def test_a_change_to_a_function_itself_is_seen(part, value):
    def read(holder, weight=0.7, *, factor=1):
        return factor * weight

    call, _ = compiled(read, None)
    call(), call()
    setattr(read, part, value)
    assert call() == pytest.approx(read(None)) != 0.7


@pytest.fixture(params=sorted({False, layouts.HAS_VERSIONS}))
def with_and_without_dict_versions(request, monkeypatch):
    monkeypatch.setattr(layouts, "HAS_VERSIONS", request.param)


@pytest.mark.usefixtures("with_and_without_dict_versions")
class TestDicts:
    def test_an_attribute_that_comes_while_another_goes_is_seen(self):
        holder = Holder()
        holder.unread = None
        call, _ = compiled(SPELLINGS["a result"], holder)
        call(), call()
        del holder.unread
        holder.weight = 1.7
        assert call() == pytest.approx(1.7)

    @pytest.mark.parametrize(
        "change",
        [
            lambda table: table.update(last=1.7),
            lambda table: table.update(new=1.7),
            lambda table: table.update(first=table.pop("first")),
            lambda table: table.pop("last"),
            lambda table: table.clear(),
        ],
    )
    def test_a_change_of_a_value_a_key_or_the_order_is_seen(self, change):
        def last(table):
            return [0.1, *table.values()][-1]

        table = {"first": 0.3, "last": 0.7}
        call, _ = compiled(last, table)
        call(), call()
        change(table)
        assert call() == pytest.approx(last(table)) != 0.7

    def test_an_equal_number_or_an_unread_attribute_needs_no_new_recording(self):
        holder = Holder()
        holder.weight, holder.unread = 0.7, 0
        call, function = compiled(SPELLINGS["a result"], holder)
        call()
        (variant,) = function.variants.kept.values()
        for holder.unread in range(3):
            holder.weight = float("0.7")
            assert variant.holds()


def test_an_instruction_that_is_not_known_leaves_the_function_to_pytorch(monkeypatch):
    monkeypatch.setattr(opcodes, "ON_THE_STACK", opcodes.ON_THE_STACK - {"UNARY_NEGATIVE"})
    holder = Holder()
    call, function = compiled(lambda a: -a.weight, holder)
    try:
        assert call() == pytest.approx(-0.7)
    finally:
        reads.lines_of.cache_clear()
    assert "instruction UNARY_NEGATIVE, which the guards do not know" in function.fallback_reason
    assert "test_reads.py" in function.fallback_reason


def test_every_instruction_of_this_python_has_been_looked_at():
    listed = {*opcodes.ATTRIBUTE, *opcodes.GLOBAL, *opcodes.VARIABLE, *opcodes.ON_THE_STACK}
    internal = {"CACHE", "RESERVED", "ENTER_EXECUTOR", "EXIT_INIT_CHECK", "INTERPRETER_EXIT"}
    real = {name for name, number in dis.opmap.items() if number < 256}
    compiled_to = {name for name in real - internal if not name.startswith("INSTRUMENTED")}
    assert compiled_to <= listed | opcodes.REFUSED.keys()
