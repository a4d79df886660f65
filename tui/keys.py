"""The keys of a screen. One table feeds its bindings, its footer, its help and the command palette."""

from collections.abc import Iterable
from typing import NamedTuple

from textual.binding import Binding, BindingType

from ..widgets.lines import key_name


class Key(NamedTuple):
    """One key, and the screen's action that it runs."""

    key: str
    action: str
    name: str
    about: str = ""
    footer: int = 0
    """Its place in the footer, where the later ones give way first; 0 for none."""
    opens_field: bool = False


def bindings(keys: Iterable[Key]) -> list[BindingType]:
    # With priority, a key that opens a text field takes effect before the text typed after it arrives.
    return [Binding(key_name(key.key), key.action, priority=key.opens_field) for key in keys]


def footer(keys: Iterable[Key]) -> list[tuple[str, str]]:
    return [(key.key, key.name.lower()) for key in sorted(keys, key=lambda key: key.footer) if key.footer]


_EVERYWHERE = (
    Key("m", "app.notices", "Notices", "read them again"),
    Key("t", "app.toggle_theme", "Theme", "light or dark"),
    Key("?", "help", "Help", footer=98),
    Key("q", "app.quit", "Quit", footer=99),
)
LIST_KEYS = (
    Key("enter", "open", "Open", "the session under the cursor", 1),
    Key("/", "filter", "Filter", "by title, folder, host, id or state", 2, opens_field=True),
    Key("o", "order", "Sort", "the next order", 3),
    Key("d", "demo", "Demo", "watch a scripted agent", 4),
    Key("esc", "clear", "Back", "clear the filter"),
    *_EVERYWHERE,
)
SESSION_KEYS = (
    Key("w", "breakdown", "Why full", "what fills the window, by tool, file and more", 1),
    Key("$", "cost", "Cost", "tokens, money and cache misses", 2),
    Key("c", "compact", "Compact", "reset the window, keeping a recent tail", 3),
    Key("h", "handoff", "Hand off", "a fresh window with no model call", 4),
    Key("d", "drop", "Drop", "shorten the chosen results to a pointer", 8),
    Key("D", "drop_older", "Drop older", "all results from before the last so many steps"),
    Key("u", "withdraw", "Cancel request", "withdraw what is queued, such as a drop"),
    Key("/", "search", "Search", "the whole log; ctrl+r for a regex", 5, opens_field=True),
    Key("l", "lost", "Lost", "what was lost at the chosen anchor", 6),
    Key("b", "bring_back", "Bring back", "show the model a hidden or dropped message", 10),
    Key("p", "pin", "Pin", "carry the message across every reset", 11),
    Key("n", "notes", "Notes", "notes, pins, the notebook and the index", 12),
    Key("S", "strategy", "Strategy", "choose it for this session"),
    Key("f", "follow", "Follow", "follow the tail, or pause", 13),
    Key("g", "go_to", "Go to", "a seq, an anchor or a window", 14, opens_field=True),
    Key("r", "replacement", "Replacement", "go to what took this message's place"),
    Key("v", "toggle_scope('in_context')", "In context", "only what the model sees", 15),
    Key("e", "toggle_scope('everything')", "Every event", "bookkeeping rows too"),
    Key("o", "toggle_scope('by_size')", "Largest", "sort by tokens, largest first", 9),
    Key("[", "step(-1)", "Step back", "the context as it was a step earlier", 16),
    Key("]", "step(1)", "Step forward", "and a step later"),
    Key("space", "mark", "Mark", "choose several messages for the next key"),
    Key("y", "copy", "Copy", "the exact text; works over SSH"),
    Key("x", "export", "Export", "what is listed, as Markdown or JSON lines", 17),
    Key("E", "exact", "Exact text", "the reader with or without styling"),
    Key("z", "zoom", "Zoom", "the reader alone"),
    Key("!", "problems", "Problems", "damage, warnings, state of control"),
    Key("esc", "back", "Back", "stop a search, or go back"),
    Key("s", "sessions", "Sessions", "the list, with those that need you first", 7),
    *_EVERYWHERE,
)
