"""What is worth a notice in the session on screen."""

from collections.abc import Iterator

from ...engine.control import news as source
from ...engine.control.open_session import OpenSession
from ...engine.model.anchors import Anchor
from ...engine.model.text import one_line
from ..notices import Notice


class Announcer:
    """The session's news, worded for its screen."""

    def __init__(self, opened: OpenSession) -> None:
        self._opened, self._announcer = opened, source.Announcer()
        self._unexamined: Anchor | None = None

    def news(self) -> Iterator[Notice]:
        for news in self._announcer.news(self._opened, self._opened.is_live()):
            level = "warning" if news.urgent else "information"
            if news.kind == "reset":
                self._unexamined = news.anchor
                yield Notice(f"{news.text} Press l to see what was lost.", level)
            elif news.urgent or news.kind in ("threshold", "failed-attempt"):
                yield Notice(news.text, level)

    def dropped_orders(self) -> Notice | None:
        """Of the newest reset, once its checkpoint is in the log. It reads the old window, so it follows the update."""
        anchor = self._unexamined
        if anchor is None or not anchor.checkpoints:
            return None
        from ...engine.recall import loss, memory

        log, self._unexamined = self._opened.log, None
        held = [memo.text for memo in memory.stored(log, log.session.memory.held)]
        orders = [each.text for each in loss.dropped_orders(log, anchor) if not any(each.text in text for text in held)]
        if not orders:
            return None
        which = "an order that still binds" if len(orders) == 1 else f"{len(orders)} orders that still bind, such as"
        return Notice(f"{anchor.label} dropped {which}: “{one_line(orders[0], 160)}” Press l.", "warning")
