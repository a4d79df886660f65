"""Adding and removing our one row in DSH's patch file, as text, so that every other byte stays.

YAML is parsed only to find places; the file may hold tags that DSH alone understands.
"""

import json
import re

import yaml

from ...model.errors import BadInput
from ...model.message import Json

ROW_ID = "ctxtop"
_MARK = " # added by `ctxtop install`"
_MADE_FILE = ", which made this file"
_MADE_LIST = ", which began the list"
_OUR_ROW = r'\{"insert": \[\{"id": "ctxtop", .*\}\}\]\}'
_OUR_LINE = re.compile(rf"(?m)(?:^|(?<=\ufeff)) *- {_OUR_ROW}{_MARK}(?P<made>, which [a-z ]+)?(?:\r?\n|\Z)")
_OUR_ITEM = re.compile(r'\{"insert": \[\{"id": "ctxtop", .*?\}\}\]\},')


def _rows(text: str) -> yaml.SequenceNode | None:
    try:
        root = yaml.compose(text, yaml.SafeLoader)  # pyright: ignore[reportUnknownMemberType]
    except (yaml.YAMLError, RecursionError) as error:
        raise BadInput(f"not valid YAML: {' '.join(str(error).split())}") from None
    if root is None or isinstance(root, yaml.SequenceNode):
        return root
    raise BadInput("not a list of rows, so DSH would refuse it too")


def _field(node: yaml.Node | None, name: str) -> yaml.Node | None:
    pairs: list[tuple[yaml.Node, yaml.Node]] = node.value if isinstance(node, yaml.MappingNode) else []
    return next((value for key, value in pairs if key.value == name), None)


def _inserted(row: yaml.Node) -> list[yaml.Node]:
    inserted = _field(row, "insert")
    return inserted.value if isinstance(inserted, yaml.SequenceNode) else []


def _scalar(node: yaml.Node | None, name: str) -> str:
    found = _field(node, name)
    return found.value if isinstance(found, yaml.ScalarNode) else ""


def _all_inserted(text: str) -> list[yaml.Node]:
    rows = _rows(text)
    return [plugin for row in (rows.value if rows else ()) for plugin in _inserted(row)]


def plugin_names(text: str) -> list[str]:
    return [_scalar(plugin, "name") for plugin in _all_inserted(text)]


def our_config(text: str) -> dict[str, str] | None:
    ours = next((plugin for plugin in _all_inserted(text) if _scalar(plugin, "id") == ROW_ID), None)
    return ours and {name: _scalar(_field(ours, "config"), name) for name in ("python", "config")}


def is_disabled(text: str) -> bool:
    """On our own row, or by a later row that names it."""
    rows = _rows(text)
    ours = [
        each for row in (rows.value if rows else ()) for each in (row, *_inserted(row)) if _scalar(each, "id") == ROW_ID
    ]
    return [flag.lower() for each in ours if (flag := _scalar(each, "disabled"))][-1:] == ["true"]


def _without_reformatted_row(text: str) -> str:
    """DSH's settings page, or the user, may have laid our row out anew."""
    rows = _rows(text)
    for row in rows.value if rows and not rows.flow_style else ():
        if [_scalar(plugin, "id") for plugin in _inserted(row)] == [ROW_ID] and len(row.value) == 1:
            last = row
            while isinstance(last, yaml.CollectionNode) and not last.flow_style:
                last = last.value[-1][1] if isinstance(last, yaml.MappingNode) else last.value[-1]
            start = text.rfind("\n", 0, text.rfind("-", 0, row.start_mark.index)) + 1
            return text[:start] + text[text.find("\n", last.end_mark.index - 1) + 1 or len(text) :]
    raise BadInput(f"the row with id {ROW_ID} has been edited; remove it by hand")


def without_row(text: str) -> str | None:
    """None if the file was ours alone and should go."""
    if our_config(text) is None:
        return text
    line = _OUR_LINE.search(text)
    rest = _OUR_LINE.sub("", text) if line else _OUR_ITEM.sub("", text, 1)
    rest = _without_reformatted_row(text) if rest == text else rest
    made = line["made"] if line else None
    if _rows(rest) is not None or made == _MADE_LIST:
        return rest
    if made == _MADE_FILE and not rest.strip():
        return None
    return f"{rest}\n[]\n"  # DSH does not start on a file with no list in it


def with_row(text: str | None, name: str, config: Json) -> str:
    """`text` is None where there is no file yet."""
    text = text and without_row(text)
    row = json.dumps({"insert": [{"id": ROW_ID, "name": name, "config": config}]}, ensure_ascii=False)
    made, text = _MADE_FILE if text is None else _MADE_LIST, text or ""
    rows, newline = _rows(text), "\r\n" if "\r\n" in text else "\n"
    top = int(text.startswith("\ufeff"))
    if rows is None:
        at, added = top, f"- {row}{_MARK}{made}{newline}"
    elif rows.flow_style:
        at, added = text.index("[", rows.start_mark.index) + 1, f"{row},"
    else:
        at = max(top, text.rfind("\n", 0, rows.start_mark.index) + 1)
        while at > top and text[(above := max(top, text.rfind("\n", 0, at - 1) + 1)) : at].lstrip().startswith("#"):
            at = above  # a comment stays with the row that it is about
        added = f"{' ' * rows.start_mark.column}- {row}{_MARK}{newline}"
    edited = text[:at] + added + text[at:]
    if our_config(edited) != config or without_row(edited) not in (text, None):
        raise BadInput("its layout is one that ctxtop cannot add a row to safely")
    return edited
