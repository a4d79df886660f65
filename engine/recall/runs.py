"""A command that the agent ran, and how it ended."""

from dataclasses import dataclass
from functools import cached_property
from itertools import islice

from ..model.action import Action, Outcome
from ..reading.log import Log
from . import shell
from .orders import spoken


def result_of(log: Log, action: Action) -> str:
    """Whole, even if the host has shortened it since."""
    return "" if action.result is None else spoken(log, log.session.original(action.result))


@dataclass
class Run:
    """A command line that does more than look."""

    log: Log
    action: Action
    text: str
    """Without its pipes, and without the parts that only look."""
    parts: list[shell.Command]
    polls: dict[str, list[Action]]
    """The other calls of the session, newest first, by each of their short arguments."""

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
    def _calls(self) -> list[Action]:
        """The call, and those that asked after it because it had not ended."""
        calls = [self.action]
        job = shell.job_in(result_of(self.log, self.action))
        for poll in reversed(self.polls.get(job, ())):
            if poll.row > self.action.row and poll.result is not None:
                calls.append(poll)
                if not shell.job_in(result_of(self.log, poll)):
                    break
        return calls

    @cached_property
    def outcome(self) -> Outcome:
        return "pending" if shell.job_in(result_of(self.log, self._calls[-1])) else self._calls[-1].outcome

    @property
    def result(self) -> int:
        """The row that shows how it ended."""
        return self._calls[-1].result or self.action.row

    @cached_property
    def output(self) -> str:
        return "\n".join(shell.printed(result_of(self.log, call)) for call in self._calls).strip()

    @cached_property
    def error(self) -> str:
        return "".join(islice(shell.error_lines(self.output, self.outcome == "failed"), 1))

    @property
    def failing(self) -> bool:
        """A pipe can hide the exit status, so the output counts too."""
        return self.outcome == "failed" or bool(self.error)

    @cached_property
    def verdict(self) -> str:
        return shell.verdict(self.output)

    @cached_property
    def commit(self) -> str:
        return shell.commit_in(self.output) if "commit" in self.text else ""
