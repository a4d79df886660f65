"""Opening the breakdown and the bill, and leading back to each from a message."""

from functools import partial
from typing import Any

from .navigator import Navigator
from .requests import RequestController
from .screens.base import BaseScreen
from .screens.breakdown import Breakdown, Descent
from .screens.cost import Cost, Reckoning


def open_breakdown(screen: BaseScreen[Any], navigator: Navigator, requests: RequestController) -> None:
    open_copy, at = navigator.open_copy(), navigator.view.scope.at
    drop = requests.drop_results if requests.offers("drop") and at is None else None

    def read() -> Descent:
        descent = Descent(open_copy(), at)
        descent.read_tree(descent.tab)
        return descent

    def show(descent: Descent) -> None:
        back = partial(show, descent)
        screen.open_dialog(Breakdown(descent, drop), lambda row: row is None or navigator.go_to_source(row, "", back))

    screen.in_background(read, show)


def open_cost(screen: BaseScreen[Any], navigator: Navigator) -> None:
    open_copy = navigator.open_copy()

    def show(reckoning: Reckoning) -> None:
        back = partial(show, reckoning)
        screen.open_dialog(Cost(reckoning), lambda row: row is None or navigator.go_to_source(row, "", back))

    screen.in_background(lambda: Reckoning(open_copy()), show)
