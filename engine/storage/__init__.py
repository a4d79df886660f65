"""Bytes on disk: finding rows in a log, and remembering where they were."""
