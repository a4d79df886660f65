"""An open log, and what a host's reader provides to read it."""
