"""Textual widgets. They take values, draw them and post messages; none does I/O."""
