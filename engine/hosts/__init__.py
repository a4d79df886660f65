"""One package a host. Nothing outside this folder knows a host by name."""

from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .base import Host


@cache
def all_hosts() -> "dict[str, Host]":
    from .claude.host import ClaudeCode
    from .codex.host import Codex
    from .dsh.host import Dsh
    from .pi.host import Omp, Pi

    return {host.name: host for host in (Dsh(), Codex(), Omp(), Pi(), ClaudeCode())}
