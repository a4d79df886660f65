"""`python -m ctxtop.tui` is the `ctxtop` command."""

from .cli import main

main()
