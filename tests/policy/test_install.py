from pathlib import Path

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from ctxtop.engine.control.installing import is_disposable
from ctxtop.engine.hosts.dsh import patch_file
from support.common import ctxtop, ctxtop_json

CONFIG = {"python": 'C:\\a "b"\\项目 #1\\python.exe', "config": "/c.toml"}
FILES = [
    "# mine\n- id: a\n  config: !!js process.env.X  # why\n\n# the end",
    "\ufeff- id: a\r\n  disabled: true\r\n",
    "---\n  - id: a\n    text: |\n      - not a row\n...\n",
    '[{"id": "a"}]',
    "# none yet\n[]\n",
    "[\n  {id: a}, # why\n]\n",
    "# only a comment\n",
    "",
]


@pytest.mark.parametrize("text", [*FILES, None])
def test_the_users_file_survives_install_and_uninstall_byte_for_byte(home, text):
    patch = home / ".dsh/cordis.patch.yml"
    if text is not None:
        patch.parent.mkdir()
        patch.write_bytes(text.encode())
        patch.chmod(0o640)
    ctxtop("install")
    installed = patch.read_bytes()
    ctxtop("install")
    assert patch.read_bytes() == installed and ctxtop_json("doctor")["ok"]
    assert (home / ".dsh/ctxtop").stat().st_mode & 0o077 == 0
    assert ctxtop_json("uninstall")["removed"] and not ctxtop_json("uninstall")["removed"]
    assert not (home / ".dsh/ctxtop").exists() and "not installed" in ctxtop("doctor", status=1).out
    if text is None:
        assert not patch.exists()
    else:
        assert (patch.read_bytes(), patch.stat().st_mode & 0o777) == (text.encode(), 0o640)


@given(
    st.lists(st.sampled_from(["- id: a", "- {id: b}", "# note", "", "-\n  id: c", "- insert:\n  - id: d"]), max_size=5),
    st.sampled_from(["\n", "\r\n"]),
    st.booleans(),
)
def test_any_layout_gains_exactly_our_row(lines, newline, ends):
    text = newline.join(lines) + newline * ends
    edited = patch_file.with_row(text, "file:///p.mjs", CONFIG)
    ours, *theirs = yaml.safe_load(edited)
    assert ours["insert"][0]["config"] == CONFIG and theirs == (yaml.safe_load(text) or [])
    assert patch_file.without_row(edited) == text


def test_rows_added_or_laid_out_anew_after_installing_are_kept():
    installed = patch_file.with_row(None, "file:///p.mjs", CONFIG)
    assert patch_file.without_row(installed + "- id: later\n") == "- id: later\n"
    assert yaml.safe_load(patch_file.without_row(installed + "# a comment\n")) == []
    assert patch_file.without_row(yaml.dump(yaml.safe_load(installed)) + "# mine\n- id: b\n") == "# mine\n- id: b\n"


@pytest.mark.parametrize("text", ["a: mapping\n", "- [unclosed\n"])
def test_a_file_that_dsh_would_refuse_is_left_alone(home, text):
    (patch := home / ".dsh/cordis.patch.yml").parent.mkdir()
    patch.write_text(text)
    assert str(patch) in ctxtop("install", status=2).err and patch.read_text() == text


def test_a_disposable_python_is_recognised(tmp_path):
    (tmp_path / "uv").mkdir()
    (tmp_path / "uv/CACHEDIR.TAG").touch()
    assert is_disposable(tmp_path / "uv/archive-v0/abc") and is_disposable(Path("/home/u/.cache/pipx/abc"))
    assert not is_disposable(tmp_path / "share/uv/tools/ctxtop") and not is_disposable(
        Path("/home/u/.local/pipx/venvs/c")
    )
