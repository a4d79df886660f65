"""The hosts that ctxtop knows, and finding their sessions."""
