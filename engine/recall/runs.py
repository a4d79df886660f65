"""A command that the agent ran, and how it ended."""

from dataclasses import dataclass
from functools import cached_property
from itertools import islice

from ..model.action import Action
from ..reading.log import Log
from . import shell
from .orders import spoken

_HEADING_CHARS = 30


def result_of(log: Log, action: Action) -> str:
    """Whole, even if the host has shortened it since."""
    return "" if action.result is None else spoken(log, log.session.original(action.result))


@dataclass(eq=False)
class Run:
    """A command line that does more than look."""

    log: Log
    action: Action
    text: str
    """Without its pipes, and without the parts that only look."""
    parts: list[shell.Command]

    @property
    def family(self) -> str:
        return self.parts[-1].family

    @cached_property
    def families(self) -> set[str]:
        """Of the parts that are worth running again."""
        return {part.family for part in self.parts if not part.is_chore and part.program != "git"}

    @cached_property
    def is_check(self) -> bool:
        return any(part.is_check for part in self.parts)

    @cached_property
    def shows(self) -> bool:
        """Whether it printed a record in words, such as the ticket that the agent is working on."""
        return all(part.shows for part in self.parts) and self.output[:1] not in "{["

    @property
    def result(self) -> int:
        """The row that shows how it ended."""
        return self.action.result or self.action.row

    @cached_property
    def output(self) -> str:
        return shell.printed(result_of(self.log, self.action))

    @cached_property
    def error(self) -> str:
        """The first, unless that only heads the next."""
        lines = list(islice(shell.error_lines(self.output, self.action.outcome == "failed"), 2))
        return next(
            (line for line in lines if not line.endswith(":") or len(line) > _HEADING_CHARS), "".join(lines[:1])
        )

    @property
    def stopped(self) -> bool:
        """Whether the user stepped in, so that its result is an order."""
        return self.action.result is not None and self.log.session.voice(self.action.result) == "user"

    @property
    def failing(self) -> bool:
        """A pipe can hide the exit status, so the output counts too."""
        return self.action.outcome == "failed" or bool(self.error)

    @cached_property
    def verdict(self) -> str:
        return shell.verdict(self.output)

    @cached_property
    def commit(self) -> str:
        return shell.commit_in(self.output) if "commit" in self.text else ""
