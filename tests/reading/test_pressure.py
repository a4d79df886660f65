from ctxtop.engine.catalog.registry import open_log
from ctxtop.engine.meter.gauge import Gauge
from ctxtop.engine.meter.sizes import Sizes
from ctxtop.engine.model.config import Config
from support.any_log import every_host


def pressure(made, home):
    log = open_log(made.write(home))
    return Gauge(log, Config()).pressure(Sizes(log))


@every_host
def test_a_result_not_yet_sent_adds_to_the_pressure(home, make):
    made = make()
    made.user("Go.")
    made.tool("word " * 40_000, usage=20_000)
    assert 58_000 < pressure(made, home) < 72_000
    made.reply(usage=61_000)
    assert 61_000 <= pressure(made, home) < 61_200


@every_host
def test_after_a_reset_the_pressure_is_our_own_count(home, make):
    made = make()
    made.user("Go.")
    made.reply(usage=1000)
    made.tool("word " * 100_000, usage=1100)
    made.reply(usage=160_000)
    made.compact()
    made.user("word " * 8000)
    assert 8000 < pressure(made, home) < 14_000
