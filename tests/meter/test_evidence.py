"""What is remembered of a growing log gives the evidence that a fresh look gives."""

from random import Random

import pytest

from ctxtop.engine.meter import evidence
from ctxtop.engine.meter.evidence import Witness
from support.common import follow
from support.other_logs import ClaudeLog


@pytest.mark.parametrize("seed", range(3))
def test_a_witness_that_followed_the_log_agrees_with_a_new_one(home, monkeypatch, seed):
    monkeypatch.setattr(evidence, "_RUN", 3)
    random, made, witness, used, peak = Random(seed), ClaudeLog(), Witness(), 10_000, 0
    made.user("Go.")
    opened = follow(made.write(home))
    for _ in range(60):
        used += random.randrange(-2000, 20_000)
        made.reply(usage=used)
        peak = max(peak, used)
        if used > 80_000:
            made.compact()
            used = 10_000
        made.write(home)
        session = opened.refresh().session
        limits = session.limits_at(session.last_row)
        found = witness.evidence(session, limits)
        assert found == Witness().evidence(session, limits)
        assert found.peak == peak
    assert len(found.firings) > 2
