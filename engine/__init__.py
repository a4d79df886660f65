"""Logs, the session model, policy, recall and control. Imports neither Textual nor Rich."""
