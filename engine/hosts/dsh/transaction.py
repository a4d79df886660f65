"""DSH replaces a span inside a transaction, which must be closed whatever happens."""

from abc import ABC, abstractmethod
from collections.abc import Callable

from ...control.port import Checkpoint, Port
from ...model.errors import Refused
from ...model.record import Record


class TransactionPort(Port, ABC):
    """What the live plugin and a stopped log share."""

    @abstractmethod
    def begin(self, window_id: str, record: Record) -> None: ...

    @abstractmethod
    def commit(self, seqs: list[int], checkpoint: Checkpoint) -> None: ...

    @abstractmethod
    def abort(self, error: str) -> None: ...

    def replace(self, window_id: str, seqs: list[int], record: Record, write: Callable[[], Checkpoint]) -> None:
        self.begin(window_id, record)
        try:
            checkpoint = write()
        except Refused as error:
            self.abort(str(error))
            raise
        self.commit(seqs, checkpoint)
