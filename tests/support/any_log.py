import pytest

from .dsh_log import DshLog
from .other_logs import ClaudeLog, CodexLog, PiLog


class PlainDshLog(DshLog):
    def write(self, home, **options):
        return super().write(home, compressed=False, **options)


PLAIN = {"dsh": PlainDshLog, "codex": CodexLog, "omp": PiLog, "pi": lambda: PiLog("pi"), "claude-code": ClaudeLog}
every_plain_host = pytest.mark.parametrize("make", PLAIN.values(), ids=PLAIN)
every_host = pytest.mark.parametrize("make", [DshLog, *PLAIN.values()], ids=["dsh-zstd", *PLAIN])
