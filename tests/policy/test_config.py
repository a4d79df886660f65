import pytest

from ctxtop.engine.control.config_file import ConfigFile, default_path, parse
from ctxtop.engine.model.config import Config
from ctxtop.engine.model.errors import BadInput
from support.common import configure, ctxtop
from support.dsh_log import story


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("thresholdRatio = 1.5", "thresholdRatio: Expected `float` <= 1.0"),
        ("thresholdRatio = nan", "thresholdRatio"),
        ("tresholdRatio = 0.5", "tresholdRatio: unknown key; did you mean thresholdRatio?"),
        ('strategy = "best"', "strategy: must be summary, index"),
        ("noticeThresholds = [25, 101]", "noticeThresholds"),
        ("retainTokens = 1\nretainRatio = 0.1", "retainTokens: cannot be set with retainRatio"),
        ("retainRatio = 0.9", "retainRatio: must be below"),
        ("auto = false", "auto: only the host can apply it; `ctxtop doctor` says where"),
        ('summarizationModel = "m"', "together"),
        ('resetReminderTemplate = "hurry"', "{n_remaining}"),
        ('toolName = " "', "toolName"),
        ('notesToolName = "context_read"', "notesToolName"),
        ("fallbackBufferTokens = inf", "finite"),
        ("strategy = ", "not valid TOML"),
        ("a = " + "[" * 5000, "not valid TOML"),
    ],
    ids=lambda value: value[:24],
)
def test_a_bad_config_names_the_file_the_key_and_the_reason(text, words):
    with pytest.raises(BadInput, match=r"^the\.toml: ") as error:
        parse(text.encode(), "the.toml")
    assert words in str(error.value)


def test_as_windows_saves_it():
    assert parse(b'\xef\xbb\xbfstrategy = "index"\r\n\r\nmaxNotes = 3', "") == Config("index", max_notes=3)
    with pytest.raises(BadInput, match="save it as UTF-8"):
        parse('strategy = "index"'.encode("utf-16"), "")


def test_the_last_good_config_stays_in_force_even_for_a_new_process(home):
    configure('strategy = "index"')
    running = ConfigFile()
    assert running.current().strategy == "index"
    configure("strategy = index")
    assert running.current().strategy == ConfigFile().current().strategy == "index" and "line 1" in running.error
    assert "last good config" in ctxtop("status", story().write(home)).err
    configure("")
    assert running.current() == Config() and not running.error


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (b"", b'strategy = "handoff"\n'),
        (b"# mine\r\nstrategy = 'index' # why\r\n", b'# mine\r\nstrategy = "handoff" # why\r\n'),
        (b"\xef\xbb\xbf[contextWindows]\npi = 9", b'\xef\xbb\xbfstrategy = "handoff"\n[contextWindows]\npi = 9'),
    ],
)
def test_choosing_a_strategy_keeps_the_rest_of_the_file(before, after):
    configure("")
    default_path().write_bytes(before)
    ctxtop("install", "--strategy", "handoff")
    assert default_path().read_bytes() == after
