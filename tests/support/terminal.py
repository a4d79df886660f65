"""The real program on a pseudo-terminal."""

import os
import subprocess
import threading
import time
from contextlib import suppress


class Terminal:
    def __init__(self, command, **environment):
        import pty

        self.descriptor, theirs = pty.openpty()
        self.output, self._open = b"", True
        self.process = subprocess.Popen(
            command, stdin=theirs, stdout=theirs, stderr=theirs, env=os.environ | environment, start_new_session=True
        )
        os.close(theirs)
        self._drainer = threading.Thread(target=self._drain, daemon=True)
        self._drainer.start()

    def _drain(self):
        import select

        with suppress(OSError):
            while self._open:
                if select.select([self.descriptor], [], [], 0.05)[0]:
                    self.output += os.read(self.descriptor, 1 << 16)

    def sees(self, text):
        deadline = time.monotonic() + 60
        while text.encode() not in self.output:
            assert time.monotonic() < deadline, self.output[-2000:]
            time.sleep(0.02)

    def press(self, keys):
        os.write(self.descriptor, keys.encode())

    def close(self):
        """As when its window is closed."""
        if self._open:
            self._open = False
            self._drainer.join()
            os.close(self.descriptor)

    def status(self):
        status = self.process.wait(30)
        self._drainer.join(30)
        return status

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        self.close()
