"""Getting text back: selection, export, search and the loss report."""
