"""The rows of speed.py that time the app's breakdown, cost and drop views, from the key to their figures on screen."""

import time
from statistics import median

from harness import CTXTOP, Terminal, milliseconds

OPENINGS = 7
VIEWS = {  # name: (keys that lead up to it, what they show, the key that is timed, what that shows)
    "breakdown": ("", "", "w", r"\d+k? tokens"),
    "cost": ("", "", "$", "In tokens: not cached"),
    "preview of a drop": ("D", "Keep the results of", "\r", r"Drop \d+ result"),
}
PAUSE = 0.5
"""A person's pace. Escape also has to stand alone to be taken as a key."""


def rows(path):
    """The first opening also imports the view, and for a drop loads the tokenizer."""
    with Terminal([CTXTOP, path]) as terminal:

        def opening(lead, prompt, key, shown):
            if lead:
                terminal.mark()
                terminal.press(lead)
                terminal.painted(prompt)
                terminal.press("0")  # in place of the suggested number of steps
            time.sleep(PAUSE)
            began = terminal.mark()
            terminal.press(key)
            taken = terminal.painted(shown) - began
            terminal.press("\x1b")
            time.sleep(PAUSE)
            return taken

        terminal.painted("from reported usage")
        time.sleep(4)  # until the work that follows the first screen is done
        for name, keys in VIEWS.items():
            first, *later = (opening(*keys) for _ in range(OPENINGS))
            yield f"{name}, key to paint", f"first {milliseconds(first)}, then {milliseconds(median(later))}"
