"""A search that runs beside the feed, on a reading of the log of its own."""

import threading
from collections.abc import Callable
from contextlib import closing

from ...engine.control.open_session import OpenSession
from ...engine.recall.query import Hit, Query
from ..notices import failure

_MOST_HITS = 100_000


class RunningSearch:
    """Its hits only grow, and `wake` is called as they do."""

    def __init__(self, query: Query, open_copy: Callable[[], OpenSession], wake: Callable[[], None]) -> None:
        self.hits: dict[int, Hit] = {}
        self.rows: list[int] = []
        self.done, self.stopped, self.error = 0.0, False, ""
        threading.Thread(target=self._run, args=(query, open_copy, wake), name="search", daemon=True).start()

    @property
    def running(self) -> bool:
        return self.done < 1 and not self.stopped

    def _run(self, query: Query, open_copy: Callable[[], OpenSession], wake: Callable[[], None]) -> None:
        from ...engine.recall.indexing import index_later
        from ...engine.recall.search import search

        try:
            with closing(search(log := open_copy().log, query)) as found:
                for news in found:
                    if self.stopped or len(self.rows) >= _MOST_HITS:
                        return
                    if isinstance(news, Hit):
                        self.hits[news.row] = news
                        self.rows.append(news.row)
                    else:
                        self.done = news
                    wake()
            self.done = 1
            index_later(log)
        except Exception as error:
            self.error = failure(error).text
        finally:
            self.stopped = True
            wake()
