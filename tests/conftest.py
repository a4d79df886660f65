import gc
import os

import pytest
from hypothesis import HealthCheck, settings

from ctxtop.engine.meter.tokenizer import tokenizer
from support.dsh import Rig

settings.register_profile(
    "quick", max_examples=60, derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.register_profile("long", settings.get_profile("quick"), max_examples=5000, derandomize=False)
settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", "quick"))

HOST_VARIABLES = ("DSH_", "DEEPSEEK_", "CODEX_", "OPENAI_", "CLAUDE", "ANTHROPIC_", "PI_", "OMP_", "XDG_", "CTXTOP_")


def pytest_collection_finish():
    """As the app does when it is not under test. Else collecting garbage takes a quarter of the app tests' time."""
    gc.freeze()
    gc.set_threshold(10_000, 3, 300)


@pytest.fixture(autouse=True, scope="session")
def loaded_tokenizer():
    """Else it would load in the background of whichever test first made a request, and change the counts midway."""
    tokenizer.load(wait=60)


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """No test sees the real home, or a host's variables."""
    for name in list(os.environ):
        if name.startswith(HOST_VARIABLES) or name == "NO_COLOR":
            monkeypatch.delenv(name)
    folder = tmp_path / "home"
    folder.mkdir()
    monkeypatch.setenv("HOME", str(folder))
    monkeypatch.setenv("USERPROFILE", str(folder))
    return folder


@pytest.fixture
def rig(home, tmp_path_factory):
    """Real DSH in the throwaway home, with a scripted model on loopback."""
    pytest.importorskip("deepseek_harness_runtime", reason="DSH's runtime is not installed on this platform")
    with Rig(home, tmp_path_factory.getbasetemp() / "dsh-native") as made:
        yield made
