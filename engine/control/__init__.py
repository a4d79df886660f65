"""Changing a window: every decision and every text, whoever commits it."""
