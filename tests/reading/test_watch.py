"""A change to a log is told at once, and not only at the look that follows each second."""

from contextlib import closing
from queue import SimpleQueue

from ctxtop.engine.storage.watch import Watch


def test_growth_deletion_and_a_move_to_another_file_are_each_told(home):
    first, second, told = home / "first", home / "second", SimpleQueue()
    first.write_bytes(b"one\n")
    second.write_bytes(b"two\n")
    with closing(Watch(first, lambda: told.put(True))) as watch, first.open("ab", buffering=0) as file:
        assert told.get(timeout=30), "the file may have changed before the watch began"
        file.write(b"more\n")
        assert told.get(timeout=30)
        watch.path = second
        assert told.get(timeout=30)
        second.unlink()
        assert told.get(timeout=30)
