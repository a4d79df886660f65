"""tiktoken's vocabulary is fetched within bounds, and kept in our cache."""

import hashlib
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from ctxtop.engine.meter import tokenizer
from ctxtop.engine.storage import cache

BODY = b"a vocabulary"


@pytest.fixture
def serve(monkeypatch):
    asked, over = [], threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_response(200)
            self.end_headers()
            if self.path == "/silent":
                over.wait()
            while self.path == "/endless" and not over.wait(0.001):
                self.request.send(b"x")
            self.wfile.write(BODY if self.path == "/good" else b"a login page")

    def at(path):
        monkeypatch.setattr(tokenizer, "_URL", f"http://127.0.0.1:{server.server_port}{path}")
        return asked

    monkeypatch.setenv("no_proxy", "*")
    monkeypatch.delenv("TIKTOKEN_CACHE_DIR", raising=False)
    monkeypatch.setattr(tokenizer, "_SHA256", hashlib.sha256(BODY).hexdigest())
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.handle_error = lambda *_: None
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield at
        over.set()
        server.shutdown()


def test_it_is_fetched_once(serve):
    asked = serve("/good")
    assert tokenizer.vocabulary_folder() == tokenizer.vocabulary_folder() == cache.folder()
    assert [path.read_bytes() for path in cache.folder().iterdir()] == [BODY] and len(asked) == 1


@pytest.mark.parametrize("path", ["/silent", "/endless", "/wrong"])
def test_a_bad_download_ends_and_keeps_nothing(serve, monkeypatch, path):
    serve(path)
    monkeypatch.setattr(tokenizer, "_SECONDS", 0.2)
    with pytest.raises((OSError, ValueError)):
        tokenizer.vocabulary_folder()
    assert not list(cache.folder().glob("*"))
