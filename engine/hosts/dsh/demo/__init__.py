"""A scripted agent that writes a real DSH log."""
