"""What a model's tokens cost: the config's price, else the list price that `genai-prices` ships with."""

from datetime import UTC, datetime, time
from functools import cache
from typing import TYPE_CHECKING, Literal

from msgspec import Struct

from ..model.config import Config, Price
from ..model.steps import Usage
from ..storage import cache as stored
from .models import edition, find_model

if TYPE_CHECKING:
    from genai_prices.types import ConditionalPrice, ModelPrice

Source = Literal["host", "config", "list price"]
_DAY = 86_400_000
_KEYS = ("input_mtok", "output_mtok", "cache_read_mtok", "cache_write_mtok", "cache_write_1h_mtok")


class _Tariff(Struct, frozen=True):
    """A list price in a form that can be cached, because the library is slow to load. Times are milliseconds in UTC."""

    tiers: list[tuple[int, Price]]
    """Each holds for a request of more than so many tokens."""
    since: int = 0
    hours: tuple[int, int] | None = None

    def holds(self, moment: int) -> bool:
        if self.hours:
            start, end = self.hours
            return (moment - start) % _DAY < (end - start) % _DAY
        return moment >= self.since


def _tiers(listed: "ModelPrice") -> list[tuple[int, Price]]:
    from genai_prices.types import TieredPrices

    def rate(key: str, start: int) -> float | None:
        value = getattr(listed, key)
        if isinstance(value, TieredPrices):
            value = next((tier.price for tier in reversed(value.tiers) if tier.start <= start), value.base)
        return None if value is None else float(value)

    tiered = (value for key in _KEYS if isinstance(value := getattr(listed, key), TieredPrices))
    found: list[tuple[int, Price]] = []
    for start in sorted({-1, *(tier.start for value in tiered for tier in value.tiers)}):
        fresh, output, *cached = (rate(key, start) for key in _KEYS)
        if fresh is not None:
            found.append((start, Price(fresh, output or 0, *cached)))
    return found


def _tariff(listed: "ConditionalPrice") -> _Tariff:
    from genai_prices.types import StartDateConstraint

    def moment(at: time) -> int:
        return int(datetime.combine(datetime.fromtimestamp(_DAY // 1000, UTC), at, at.tzinfo or UTC).timestamp()) * 1000

    tiers, when = _tiers(listed.prices), listed.constraint
    if isinstance(when, StartDateConstraint):
        return _Tariff(tiers, int(datetime.combine(when.start_date, time(), UTC).timestamp()) * 1000)
    return _Tariff(tiers, hours=when and (moment(when.start_time), moment(when.end_time)))


@cache
def _tariffs(provider: str, model: str) -> list[_Tariff]:
    identity, key = f"model prices {edition()}", f"{provider} {model}"
    known = stored.load(identity, dict[str, list[_Tariff]]) or {}
    if key not in known:
        found = find_model(provider, model)
        listed = found[1].prices if found else []
        known[key] = list(map(_tariff, listed)) if isinstance(listed, list) else [_Tariff(_tiers(listed))]
        stored.save(identity, known)
    return known[key]


def _listed(provider: str, model: str, usage: Usage) -> Price | None:
    if not (tariffs := _tariffs(provider, model) if model else []):
        return None
    # With no time in the log, the newest price that does not depend on the hour is taken.
    holding = (each for each in reversed(tariffs) if (each.holds(usage.time) if usage.time else not each.hours))
    return next((price for start, price in reversed(next(holding, tariffs[0]).tiers) if usage.prompt > start), None)


def _charge(price: Price, usage: Usage) -> float:
    read = price.input if price.cache_read is None else price.cache_read
    write = price.input if price.cache_write is None else price.cache_write
    long_write = write if price.cache_write_hour is None else price.cache_write_hour
    hour = min(usage.cache_write_hour, usage.cache_write)
    cached = usage.cache_read * read + (usage.cache_write - hour) * write + hour * long_write
    return (usage.input * price.input + cached + usage.output * price.output) / 1e6


def cost_of(usage: Usage, provider: str, model: str, config: Config) -> tuple[float, Source] | None:
    """US dollars for one request, and where the figure came from. None if no price is known."""
    if usage.nano_usd >= 0:
        return usage.nano_usd / 1e9, "host"
    if price := config.prices.get(f"{provider}/{model}") or config.prices.get(model):
        return _charge(price, usage), "config"
    price = _listed(provider, model, usage)
    return price and (_charge(price, usage), "list price")
