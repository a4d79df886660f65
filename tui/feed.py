"""The thread between a log and its screen. Wake-ups that come while it is busy merge into one."""

import threading
import time
from collections.abc import Callable
from pathlib import Path

from msgspec.structs import replace

from ..engine.catalog.registry import channel_of, open_log, open_session
from ..engine.control.config_file import ConfigFile
from ..engine.control.open_session import OpenSession
from ..engine.meter.tokenizer import tokenizer
from ..engine.model.errors import BadInput
from ..engine.storage.watch import Watch
from .alerts import Alert
from .update import Composer, Conditions, Update, Want

_LOOK_SECONDS = 1
_FIRST_PAINT_SECONDS = 0.04
_CALM_INTERVAL, _FLOOD_INTERVAL, _FLOOD_AND_KEYS_INTERVAL = 0.04, 0.12, 0.25
"""A busy log is redrawn no more often than this, so that keys keep their turn."""
_FLOOD_UPDATES = 4


class _Stopped(Exception):
    pass


class Feed:
    """`post` gets an Update, the fraction loaded, or the error that kept the log from opening."""

    def __init__(
        self,
        path: Path,
        config_file: ConfigFile,
        override: int | None,
        post: Callable[[Update | float | BadInput], object],
    ) -> None:
        self.opened: OpenSession
        self._composer: Composer
        self.want, self.last_key = Want(), 0.0
        self._opening, self._post = (path, config_file, override), post
        self._wake, self._asked, self._stopping = threading.Event(), threading.Event(), False
        self._thread = threading.Thread(target=self._run, name="feed")
        self._conditions, self._looked = Conditions(), 0.0

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self._stopping = True
        self._wake.set()

    def wake(self) -> None:
        self._wake.set()

    def ask(self, want: Want) -> None:
        self.want = want
        self._asked.set()
        self._wake.set()

    def poke(self) -> None:
        """Look at everything again now."""
        self._looked = 0
        self._wake.set()

    def _progress(self, fraction: float) -> None:
        if self._stopping:
            raise _Stopped
        if fraction < 1:
            self._post(fraction)

    def _run(self) -> None:
        path, config_file, override = self._opening
        try:
            self.opened = open_session(open_log(path, self._progress), config_file, override)
            self._composer = Composer(self.opened)
            self._publish(self._look())
            self._wake.set()  # to go on with what the first update left for later
            self._follow()
        except _Stopped:
            pass
        except Exception as error:
            self._post(error if isinstance(error, BadInput) else BadInput(f"{path}: ctxtop failed on it: {error!r}"))

    def _follow(self) -> None:
        time.sleep(_FIRST_PAINT_SECONDS)  # the imports behind the next two lines would hold up the first full screen
        watch = Watch(self.opened.log.source.path, self._wake.set)
        tokenizer.load()
        busy, inputs = 0, None
        try:
            while not self._stopping and threading.main_thread().is_alive():
                woken = self._wake.wait(_LOOK_SECONDS)
                self._wake.clear()
                asked, began = self._asked.is_set(), time.monotonic()
                self._asked.clear()
                with self.opened.lock:
                    alerts = self._look(hurried=asked)
                    before, inputs = inputs, self._composer.inputs(self._conditions)
                    if changed := woken or inputs != before:
                        self._publish(alerts)
                if watch.folder != self.opened.log.source.path.resolve().parent:
                    watch.close()
                    watch = Watch(self.opened.log.source.path, self._wake.set)
                busy = busy + 1 if self._rest(began, busy) else 0
                if changed and not self._asked.is_set():  # after the rest, in which the screen has been painted
                    with self.opened.lock:
                        if self._composer.count_tokens(self._asked.is_set) or self._composer.unfinished:
                            self._wake.set()
        finally:
            watch.close()
            self.opened.log.save()

    def _rest(self, began: float, busy: int) -> bool:
        """Hold the next update back unless the operator asks for it. True if one is due already."""
        flooded = _FLOOD_AND_KEYS_INTERVAL if began - self.last_key < 1 else _FLOOD_INTERVAL
        interval = flooded if busy >= _FLOOD_UPDATES else _CALM_INTERVAL
        self._asked.wait(began + interval - time.monotonic())
        return self._wake.is_set() and not self._asked.is_set()

    def _look(self, *, hurried: bool = False) -> list[Alert]:
        """Looking at the host's locks can take a dozen milliseconds, so it is put off while a key is waiting."""
        opened, trouble = self.opened, self._conditions.trouble
        thorough = time.monotonic() - self._looked >= _LOOK_SECONDS * (3 if hurried else 1)
        if thorough or not trouble:
            try:
                opened.refresh(self._progress, relocate=thorough)
                trouble = ""
            except BadInput as error:
                gone = not opened.log.source.path.exists()
                trouble = f"{'The log was deleted' if gone else error}. This is how it last stood."
        log, self._conditions = opened.log, replace(self._conditions, trouble=trouble)
        if thorough:
            self._looked, live = time.monotonic(), opened.is_live()
            self._conditions = Conditions(live, channel_of(opened).state(live), trouble)
            opened.reported = self._conditions.control.reported
        if self._composer.log is log:
            return []
        self._composer = Composer(opened)
        return [Alert(f"{opened.reloaded}, and was read afresh.", True)]

    def _publish(self, alerts: list[Alert]) -> None:
        if update := self._composer.compose(self.want, self._conditions, alerts):
            self._post(update)
