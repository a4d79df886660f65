"""The host's own rolling summary."""

from collections.abc import Sequence

from ..model.config import Config
from ..model.errors import Refused
from ..model.quoting import quote
from ..reading.log import Log
from .strategy import Body, ModelAccess, Reply, Strategy


class Summary(Strategy):
    """The model summarises the old messages, on the host's own prompt."""

    name = "summary"
    about = "the host's own rolling summary; one model call"
    needs = frozenset({"compact"})
    calls_model = hosts_own = True

    def consult(self, model: ModelAccess | None, config: Config, seqs: list[int]) -> Reply:
        if model is None:
            raise Refused("the window is too full for a model call")
        return Reply(model.summarise(seqs))

    def body(self, log: Log, span: Sequence[int], reply: str) -> Body:
        return Body(f"## Summary of the earlier work\n{quote(reply, by='model')}" if reply else "")
