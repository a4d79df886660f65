"""A session followed through rewrites and moves, shared between threads."""

import threading

from .budget import HostPolicy
from .config import Config, ConfigFile
from .gauge import Gauge
from .log import Log, Progress
from .sizes import Sizes


class Follower:
    """Hold `lock` while anything relies on the session standing still."""

    def __init__(self, log: Log, config_file: ConfigFile, override: int | None = None) -> None:
        self.log, self.sizes = log, Sizes(log)
        self.config_file, self.override = config_file, override
        self.policy: HostPolicy | None = None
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
        return self.config_file.current().choosing(self.log.session.strategy)

    def gauge(self) -> Gauge:
        return Gauge(self.log.session, self.log.host, self.config_file.current(), self.policy, self.override)

    def is_live(self) -> bool:
        return bool(self.log.host.live([self.log.path]))
