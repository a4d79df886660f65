"""Finding the session of the subagent that a call started."""

from pathlib import Path

from ..engine.catalog.listing import Catalog
from ..engine.catalog.registry import open_log
from ..engine.control.open_session import OpenSession
from ..engine.model.action import Action
from ..engine.model.errors import NotFound
from ..engine.reading.actions import order_at, title_of

_TASK_COMPARED = 400


def subagents_of(opened: OpenSession, actions: list[Action]) -> list[tuple[str, Path]]:
    """(title, log) of those that the calls or their results name, else of those that were given the same task."""
    log = opened.log
    children = [
        summary
        for summary in Catalog(opened.config_file, opened.override).survey()
        if summary.header.subagent and (summary.header.host, summary.header.parent) == (log.header.host, log.header.id)
    ]
    if not children:
        raise NotFound("no subagent's log was found for this session")
    calls = [call.text for each in actions for call in log.message(each.row).calls if call.call_id == each.call_id]
    results = [log.message(each.result).text for each in actions if each.result is not None]
    said = "\n".join([*calls, *results])
    named = [child for child in children if child.header.id.rpartition("-")[2] in said]
    found: list[tuple[str, Path, bool]] = []
    for child in named or children:
        own = open_log(child.path)
        orders = [row for row in own.session.orders if row >= own.session.inherited][:1]
        task = order_at(own, orders[0]).text.strip()[:_TASK_COMPARED] if orders else ""
        found.append((title_of(own) or child.header.id, child.path, bool(task) and task in said))
    return [(title, path) for title, path, same in found if same] or [(title, path) for title, path, _ in found]
