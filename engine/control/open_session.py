"""A session that is kept open: its log, followed through rewrites and moves, and the settings that apply to it."""

import threading

from ..meter.gauge import Gauge, Reported
from ..meter.sizes import Sizes
from ..model.abilities import Abilities
from ..model.config import Config
from ..reading.log import Log, Progress
from ..strategies.choice import Choice, choose, guides
from .config_file import ConfigFile


class OpenSession:
    """What commands, screens and a host's pipe work on. Hold `lock` while anything relies on it standing still."""

    def __init__(self, log: Log, abilities: Abilities, config_file: ConfigFile, override: int | None = None) -> None:
        self.log, self.sizes, self.abilities = log, Sizes(log), abilities
        self.config_file, self.override = config_file, override
        self.reported: Reported | None = None
        self.lock = threading.RLock()
        self.reloaded = ""
        """Why the log was last read afresh."""

    def refresh(self, progress: Progress | None = None, *, relocate: bool = True) -> Log:
        with self.lock:
            log, reason = self.log.refresh(progress, relocate=relocate)
            if reason:
                self.log, self.sizes, self.reloaded = log, Sizes(log), reason
            return log

    @property
    def config(self) -> Config:
        return self.config_file.current()

    @property
    def choice(self) -> Choice:
        return choose(self.config, self.log.session.memory.strategy, self.abilities)

    @property
    def resets_early(self) -> bool:
        """Whether we can make a reset at any step, so that the model may ask for one."""
        strategy, automatic = self.choice
        return automatic and (self.reported is None or self.reported.lets_go_first(strategy.name))

    @property
    def guided(self) -> bool:
        return self.choice.automatic or guides(self.config, self.log.session.memory.strategy, self.abilities)

    def gauge(self, window: int | None = None) -> Gauge:
        """`window` is the size that the next request will have, where the log does not show it yet."""
        strategy, automatic = self.choice
        return Gauge(self.log, self.config, strategy if automatic else None, self.reported, window or self.override)

    def is_live(self) -> bool:
        return bool(self.log.reader.live([self.log.path]))
