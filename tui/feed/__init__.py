"""The one thread that reads the session on screen, and the frozen values that it makes for the panes."""
