"""Large sessions of every host. Their text is the running Python's standard library, mixed with Chinese."""

import sysconfig
from functools import cache
from pathlib import Path
from random import Random

from zstandard import ZstdCompressor, ZstdDecompressor

from support.dsh_log import DshLog, pack
from support.other_logs import ClaudeLog, CodexLog, PiLog

NEEDLE = "NEEDLE-7f3a9c51"
ONE_FRAME = "dsh, migrated into one frame"
WORDS = ["金额", "舍入", "税率", "订单", "库存", "缓存", "测试", "发票", "接口", "配置"]


@cache
def corpus():
    files = sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))
    return "".join(path.read_text("utf-8", "replace") for path in files)


def passage(random, typical):
    size = min(40_000, 10 + int(typical * random.lognormvariate(0, 1)))
    start = random.randrange(len(corpus()) - size)
    return corpus()[start : start + size] + "".join(random.choices(WORDS, k=size // 100))


class StreamingLog(DshLog):
    """With each reply's deltas, laid out as DSH logs them."""

    random = Random(0)

    def deltas(self, content):
        for index, block in enumerate(content):
            text = block.get("text") or block["arguments"]
            pieces = [text[at : at + 4] for at in range(0, len(text), 4)]
            gaps = self.random.choices(range(30), k=len(pieces) - 1)
            named = {"texts": pieces} if "text" in block else {"id": block["id"], "name": block["name"], "args": pieces}
            yield block, {"index": index, "dt": gaps, **named}

    def stream(self, content):
        def chunk(**body):
            return {"type": "chunk", "time": 1, "chunk": body}

        items = []
        for block, run in self.deltas(content):
            if self.version == 0:
                self.rows.append({"type": f"{block['type']}-chunks", "seq0": self.seq, "time0": 1, "data": run})
                self.seq += len(run["dt"]) + 1
                self.add("assistant/chunk", {"chunk": {"type": "block-end", "block": block}})
                continue
            items.append(chunk(type="block-start", index=run["index"], blockType=block["type"]))
            items.append({"type": f"{block['type']}-chunks", "time0": 1, **run})
            items.append(chunk(type="block-end", index=run["index"], block=block))
        return items


MAKERS = {
    "dsh": StreamingLog,
    "dsh format 0": lambda: StreamingLog(version=0),
    ONE_FRAME: StreamingLog,
    "codex": CodexLog,
    "omp": PiLog,
    "claude-code": ClaudeLog,
}


def write(home, host, megabytes, seed=1):
    """A session of about this decoded size, with one needle half-way."""
    random, made = Random(seed), MAKERS[host]()
    dsh, size, used, planted = isinstance(made, DshLog), 0, 0, False
    while size < megabytes * 1e6:
        made.user("Next: " + passage(random, 200))
        for step in range(25):
            result = passage(random, 3000)
            if not planted and size >= megabytes * 4e5:
                result, planted = f"{result} {NEEDLE}", True
            used += len(result) // 4 + 200
            words = {"say": passage(random, 400)} if dsh else {"usage": 5000 + used}
            made.tool(result, command=f"cat src/part_{random.randrange(900)}.py", **words)
            if step > 5 and used > 130_000:
                made.compact(passage(random, 3000), **({"keep": 10} if dsh else {}))
                used = 0
        made.reply(**({} if dsh else {"usage": 5000 + used}))
        if dsh:
            size += sum(map(len, plain := made.take(compressed=False)))
            with (path := made.path_in(home / ".dsh")).open("ab") as file:
                file.writelines(map(pack, plain))
        else:
            size = (path := made.write(home)).stat().st_size
    if host == ONE_FRAME:
        framed = path.rename(path.with_name("framed"))
        with (
            ZstdDecompressor().stream_reader(framed.open("rb"), read_across_frames=True) as rows,
            path.open("wb") as file,
        ):
            ZstdCompressor(write_checksum=True).copy_stream(rows, file)
        framed.unlink()
    return path
