"""The agent's own notebook in place of a summary."""

from collections.abc import Sequence

from ..model.config import Config
from ..reading.log import Log
from .strategy import Body, Strategy


class Notebook(Strategy):
    """Every checkpoint carries the notebook, so this one only keeps a long tail and says when there is none."""

    name = "notebook"
    about = "the agent's notebook and a recent tail; no model call"
    own_keys = ("rolloverText",)

    def tail(self, room: int) -> int:
        return 20_000

    def opening(self, config: Config) -> str | None:
        return config.rollover_text

    def body(self, log: Log, span: Sequence[int], reply: str) -> Body:
        return Body("" if log.session.memory.notebooks else "## Your notebook\nYou have not written one.")
