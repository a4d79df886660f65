"""Finding an item on the surface agrees with walking it, whatever was done to the surface."""

from hypothesis import given
from hypothesis import strategies as st

from ctxtop.engine.model.anchors import Window
from ctxtop.engine.model.fold import Fold
from ctxtop.engine.model.session import Header, Session
from ctxtop.engine.model.table import Kind, Table

MOVES = st.sampled_from(["append", "append", "append", "prune", "insert", "withhold", "clear", "reset", "rewind"])


def add_row(fold):
    rows = Table()
    for column, value in zip(rows.columns(), (-1, 0, 0, 0, 1, Kind.RESULT, 5), strict=True):
        column.append(value)
    fold.extend(rows)
    return fold.session.last_row


@given(st.lists(st.tuples(MOVES, st.integers(0, 99)), max_size=60))
def test_positions_and_time_travel_follow_the_surface(moves):
    session = Session(Header("any", "id"), windows=[Window(1, "id", 0)])
    fold, history = Fold(session), []
    for move, number in moves:
        row, surface = add_row(fold), session.surface
        at = number % max(1, len(surface))
        if move == "append" or not surface:
            fold.append(row)
        elif move == "prune":
            fold.prune(row, surface[at], row, None)
        elif move == "insert":
            fold.splice(row, at, 0, [row])
        elif move == "withhold":
            fold.withhold(row, surface[at::2])
        elif move == "clear":
            fold.clear(row, set(surface[at::2]), None)
        elif move == "reset":
            fold.reset(row, fold.open_anchor(row, str(row)), [row, *surface[at:]], None)
        else:
            fold.rewind(row, number % row)
        history.append(session.surface.copy())
        assert [session.positions(item) for item in session.surface] == [[at] for at in range(len(session.surface))]
        ranks = list(map(session.rank, session.surface))
        assert ranks == sorted(ranks), "so no lookup has to walk"
    assert history == [session.surface_at(row) for row in range(len(history))]
