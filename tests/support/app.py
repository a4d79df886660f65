"""Driving the real app with Pilot."""

import asyncio
import time
from contextlib import asynccontextmanager

from textual.events import Key

from ctxtop.engine.control.config_file import ConfigFile
from ctxtop.tui.app import Ctxtop


class Driver:
    def __init__(self, pilot):
        self.pilot, self.app, self.press, self.click = pilot, pilot.app, pilot.press, pilot.click

    @property
    def text(self):
        """All that is on the screen, toasts and dialogs included."""
        return "\n".join(strip.text for strip in self.app.screen._compositor.render_strips())

    @property
    def toasts(self):
        return [notice.text for _, notice in self.app.notices]

    async def until(self, condition, seconds=30):
        deadline = time.monotonic() + seconds
        while not (value := condition()):
            assert time.monotonic() < deadline, f"never held:\n{self.text}\n{self.toasts}"
            await asyncio.sleep(0.02)
        return value

    async def sees(self, *texts):
        await self.until(lambda: all(text in self.text for text in texts))

    async def is_told(self, text):
        await self.until(lambda: any(text in toast for toast in self.toasts))

    def burst(self, *keys):
        """All at once, as a terminal delivers fast typing."""
        for key in keys:
            self.app.post_message(Key(key, key if len(key) == 1 else None))

    async def type(self, text):
        await self.press(*text, "enter")

    async def go_to(self, name):
        await self.press("g")
        await self.sees("Go to")
        await self.type(str(name))

    async def confirm(self, key, title):
        await self.press(key)
        await self.sees(title)
        await self.press("y")


@asynccontextmanager
async def running(path=None, size=(160, 50), config=None, notifications=False):
    async with Ctxtop(ConfigFile(config), path).run_test(size=size, notifications=notifications) as pilot:
        driver = Driver(pilot)
        if path:
            await driver.until(lambda: getattr(driver.app.screen, "latest", None))
        yield driver
