"""What a host can let ctxtop do to a session."""

from typing import Literal

Ability = Literal["store", "add", "compact", "replace", "restart", "edit", "ask", "tools"]
"""Store a record unseen; add text; run its own compaction; replace a span with our text; failing that, put
our text in place of the whole window; edit one item; ask the model aside; offer the model our tools."""
Abilities = frozenset[Ability]
