"""A digest picks sentences. It never makes one up."""

import re
from random import Random

import pytest

from ctxtop.engine.model.tokens import estimate
from ctxtop.engine.recall.digest import digest


def filler(random):
    return " ".join("".join(random.choices("bcdfgklmpqvxz", k=5)) for _ in range(random.randint(3, 30))) + "."


@pytest.mark.parametrize("finding", ["The cause is that tax is rounded twice.", "原因是税额被舍入了两次。"])
def test_a_finding_in_the_middle_and_the_closing_question_are_kept(finding):
    random = Random(0)
    text = "\n".join([*(filler(random) for _ in range(20)), finding, *(filler(random) for _ in range(20)), "Fix it?"])
    assert finding in digest(text, 120) and digest(text, 120).endswith("Fix it?")


def test_a_line_comes_with_the_heading_that_says_what_it_is():
    random = Random(0)
    text = "\n".join([*(filler(random) for _ in range(30)), "## Rejected", "- Cache the rates, because they are slow."])
    assert "Rejected: Cache the rates" in digest(text, 100)


@pytest.mark.parametrize("seed", range(30))
def test_it_fits_and_its_words_keep_their_order(seed):
    random = Random(seed)
    marks = ("", "", "- ", "  - ", "## ", "### ", "| ")
    text = "\n".join(random.choice(marks) + filler(random) for _ in range(random.randint(1, 80)))
    tokens = random.randint(20, 400)
    short, words = digest(text, tokens), iter(re.findall(r"\w+", text))
    assert short and estimate(short) <= tokens * 1.15 + 10
    assert all(word in words for word in re.findall(r"\w+", short))
