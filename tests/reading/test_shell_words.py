"""A command line is split as the standard library would split it."""

import shlex
from random import Random

from ctxtop.engine.reading.commands import simple_commands


def test_the_words_of_a_command_are_those_of_shlex():
    random = Random(0)
    for _ in range(3000):
        line = "".join(random.choices(["a", "'", '"', "\\a", " ", "$", "'x y'", '"p|q"', "中"], k=random.randint(1, 9)))
        try:
            words = shlex.split(line)
        except ValueError:
            assert simple_commands(line) == []
        else:
            assert "|" in line or simple_commands(line) == [words] * bool(words)


def test_a_separator_in_quotes_is_a_word():
    assert simple_commands("rg ';' a.py | head && ls") == [["rg", ";", "a.py"], ["head"], ["ls"]]
