"""How ctxtop's records lie in the rows of pi and omp: in `data` of a `custom` row, else in `details`."""

from msgspec import Struct
from msgspec.structs import replace

from ...model.message import Json, as_object, as_text
from ...model.record import KEY, Record
from ...reading.reader import label_of


class Ours(Struct):
    """What a row holds of ours."""

    record: object
    id: str = ""
    """Of the window that a checkpoint opens, or that a failed reset would have opened."""
    after: str = ""
    """The row that a message was made after. The host may log it some rows later."""
    error: str = ""
    ids: dict[str, str] = {}
    """The rows that the record names by seq, because a fork numbers its rows anew."""


def holder(row: Json) -> Json:
    if row.get("customType") != KEY and row.get("type") != "compaction":
        return {}
    return as_object(row.get("data" if row.get("type") == "custom" else "details"))


def ours_in(row: Json) -> Ours | None:
    if KEY not in (held := holder(row)):
        return None
    ids = {seq: label_of(name) for seq, name in as_object(held.get("ids")).items()}
    return Ours(held[KEY], label_of(held.get("id")), as_text(held.get("after")), label_of(held.get("error")), ids)


def seqs_in(record: Record) -> list[int]:
    return [*(memo.seq for memo in record.memos if memo.seq is not None), *record.drops, *record.undrops]


def renumbered(record: Record, seqs: dict[int, int]) -> Record:
    memos = [memo if memo.seq is None else replace(memo, seq=seqs.get(memo.seq)) for memo in record.memos]
    drops, undrops = ([seqs[seq] for seq in each if seq in seqs] for each in (record.drops, record.undrops))
    return replace(record, memos=memos, drops=drops, undrops=undrops)
