"""The quick way to a query's first match."""

from hypothesis import example, given
from hypothesis import strategies as st

from ctxtop.engine.recall.query import Query

LETTERS = "aAkKsSiI.\n\u212aſİı金"


@given(st.text(LETTERS, min_size=1, max_size=2), st.text(LETTERS, max_size=8))
@example("k", "aK")
@example("K", "kK")
@example("k", "a\u212a")
@example("a", "İA")
def test_the_first_match_is_the_first_of_all_matches(wanted, text):
    assert Query(wanted).first(text) == next(Query(wanted).spans(text), None)
