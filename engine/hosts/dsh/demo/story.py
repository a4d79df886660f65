"""What the scripted agent says and does: it fixes how a shop rounds money, one module after another."""

from collections.abc import Iterator
from itertools import count
from random import Random
from typing import NamedTuple

from ....model.message import Json

TITLE = "Fix cart rounding (scripted)"
GOAL = "Every total in the shop is computed in Decimal and rounded once"
SYSTEM = "You are the scripted agent of the ctxtop demo. No model is called and no command is run."
TOOLS = {
    "bash": "Run a command.",
    "read": "Read a file.",
    "edit": "Change a file.",
    "todo_write": "Replace the todos.",
    "mcp__codemap__callers": "List the callers of a module.",
}
OTHER_TITLE = "Speed up the importer (scripted)"
OTHER_ERROR = "Insufficient balance"

_MODULES = ("cart", "tax", "invoice", "discount", "shipping", "refund", "ledger", "checkout", "currency", "report")
_VERBS = ("compute", "apply", "split", "estimate", "reconcile", "prorate", "convert", "settle")
_NOUNS = ("subtotal", "surcharge", "vat", "credit", "deposit", "rebate", "fee", "balance")
_FIRST_REQUEST = (
    "Cart totals are off by a cent on some orders: three items at 19.99 with 8.25% tax come to 64.91 instead of 64.92. "
    "Find every place where we round a float and move it to Decimal.\n"
    "Keep ORDER-7431 unchanged, it has already been invoiced. Never edit anything under migrations/."
)
_FOLLOW_UPS = (
    "Good. Do {module} next, and always run the tests before you move on.",
    "continue",
    "Now {module}.py. 注意：日元订单不要保留小数。",
    "continue",
    "Go on with {module}. Finance wants half-up rounding, not banker's rounding.",
)


class Step(NamedTuple):
    """One reply, and the result of its call."""

    thought: str
    say: str
    tool: str = ""
    arguments: Json | None = None
    result: str = ""


class Turn(NamedTuple):
    """A prompt and the steps that answer it."""

    request: str
    steps: list[Step]


def _source(module: str, random: Random) -> str:
    functions = [
        f"def {verb}_{noun}(order: Order, rate: float = {random.randrange(2, 25) / 100}) -> float:\n"
        f'    """{verb.title()} the {noun} over the billable lines of an order."""\n'
        "    amount = 0.0\n"
        "    for line in order.lines:\n"
        f"        if line.{random.choice(('taxable', 'billable', 'shipped'))} and line.quantity > 0:\n"
        "            amount += round(line.unit_price * line.quantity * rate, 2)\n"
        f'    log.debug("{module}.{noun} %s = %s", order.number, amount)\n'
        f"    return min(amount, MAX_{noun.upper()})\n"
        for verb in random.sample(_VERBS, 4)
        for noun in random.sample(_NOUNS, random.randint(5, 8))
    ]
    return f'"""Money arithmetic for {module}."""\n\nfrom shop.models import Order\n\n\n' + "\n\n".join(functions)


def _test_run(module: str, random: Random, failing: bool) -> str:
    names = [f"tests/test_{module}.py::test_{verb}_{noun}" for verb in _VERBS for noun in _NOUNS[:6]]
    lines = [f"{name} PASSED" for name in names]
    if not failing:
        return "\n".join([*lines, f"{len(names)} passed in {random.randint(80, 400) / 100}s"])
    cents = random.randint(1000, 9900)
    order = random.randint(7000, 7400)
    error = f"AssertionError: ORDER-{order} came to {cents / 100:.2f}, expected {(cents + 1) / 100:.2f}"
    return "\n".join([*lines[1:], f"{names[0]} FAILED", f"E   {error}", f"1 failed, {len(names) - 1} passed"])


def _work_on(index: int, random: Random) -> list[Step]:
    place = index % len(_MODULES)
    module = _MODULES[place]
    path, tests = f"shop/{module}.py", {"command": f"pytest -v tests/test_{module}.py"}
    states = ["completed"] * place + ["in_progress"] + ["pending"] * len(_MODULES)
    todos = [
        {"content": f"Move shop/{name}.py to Decimal", "status": s} for name, s in zip(_MODULES, states, strict=False)
    ]
    uses = "\n".join(
        f"shop/{other}.py:{random.randint(8, 240)}:    total += {module}.{random.choice(_VERBS)}_{noun}(order)"
        for other in _MODULES
        for noun in _NOUNS[:4]
    )
    lookup: tuple[str, Json] = (
        ("mcp__codemap__callers", {"query": module})
        if index % 2
        else ("bash", {"command": f"rg -n '{module}\\.' shop"})
    )
    edit = {
        "file_path": path,
        "old_string": "amount += round(line.unit_price * line.quantity * rate, 2)",
        "new_string": "amount += Decimal(line.unit_price) * line.quantity * rate",
    }
    return [
        Step("Keep the plan current.", f"Starting on {module}.", "todo_write", {"todos": todos}, "Todo list updated."),
        Step("See how it rounds today.", f"Reading {path}.", "read", {"file_path": path}, _source(module, random)),
        Step("A failing test comes first.", "Running its tests.", "bash", tests, _test_run(module, random, True)),
        Step("Callers may expect floats.", "Checking its callers.", *lookup, uses),
        Step(
            "Each line is rounded, so the errors add up.",
            "It rounds per line. Fixing.",
            "edit",
            edit,
            f"Edited {path}.",
        ),
        Step("Look for any that I missed.", "Reading it again.", "read", {"file_path": path}, _source(module, random)),
        Step("Now confirm it.", "Running the tests again.", "bash", tests, _test_run(module, random, False)),
        Step("That module is finished.", f"{path} now sums in Decimal and rounds once. Its tests pass."),
    ]


def turns() -> Iterator[Turn]:
    random = Random(7)
    for index in count():
        follow_up = _FOLLOW_UPS[(index - 1) % len(_FOLLOW_UPS)].format(module=_MODULES[index % len(_MODULES)])
        yield Turn(follow_up if index else _FIRST_REQUEST, _work_on(index, random))


def other_turn() -> Turn:
    """Of a second agent, which then fails and so needs the operator."""
    profile = "     41.2s  importer.py:88(parse_row)\n      3.1s  importer.py:40(open_sheet)"
    command = {"command": "python -m cProfile importer.py"}
    return Turn("The importer is slow. Find out why.", [Step("Measure first.", "Profiling.", "bash", command, profile)])


def summary(turn: int) -> str:
    """Like a real summary, it keeps the gist and drops the particulars."""
    done = ", ".join(_MODULES[: (turn - 1) % len(_MODULES)]) or "none yet"
    return (
        "## Task\nMove the shop's money arithmetic from floats to Decimal, rounding once for each total.\n\n"
        f"## Progress\nModules finished: {done}.\n\n## Next\nCarry on with {_MODULES[(turn - 1) % len(_MODULES)]}."
    )


def index_entry(turn: int) -> str:
    module = _MODULES[(turn - 1) % len(_MODULES)]
    return (
        f"TITLE: Decimal rounding, as far as {module}\nSTATUS: not done; the earlier modules pass their tests\n"
        f"OPEN: whether yen needs its own precision\nDOING: {module}.py\nNEXT: run its tests"
    )
