"""The command line and the app."""

import gc

gc.set_threshold(200_000, 20, 50)  # before any other import: start-up makes many objects and no garbage
