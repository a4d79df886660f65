"""Reading ctxtop's own records out of a host's rows."""

import msgspec

from ..model.fold import Fold
from ..model.record import VERSION, Record


def read_record(fold: Fold, row: int, stored: object) -> Record | None:
    """None if there is none. One that cannot be read in full is noted as a problem of the log."""
    if stored is None:
        return None
    try:
        record = msgspec.convert(stored, Record, str_keys=True)
    except msgspec.ValidationError as error:
        return fold.problem_at(row, f"unreadable ctxtop record ({error})")
    if record.v > VERSION:
        fold.problem_at(row, f"ctxtop record of version {record.v}; upgrade ctxtop to read all of it")
    return record


def record_values(stored: object) -> dict[str, list[str]]:
    """For `Message.values`."""
    try:
        return msgspec.convert(stored, Record, str_keys=True).values()
    except msgspec.ValidationError:
        return {}
