import json

from markdown_it import MarkdownIt

from support.any_log import every_host
from support.common import ctxtop, ctxtop_json, json_lines
from support.dsh_log import DshLog, bulk, story

HOSTILE = "[/dim] [b + \x1b[31m \x1b]52;c;aGk=\x07 \u202e \x9b ```\n# heading <script>\r\n"


def test_an_anchor_reads_back_with_the_full_original_of_a_pruned_result(home):
    made = story()
    path = made.write(home)
    text = ctxtop("read", path, "T1").out
    assert bulk("beta") + "the tail of beta" in text and "[cut]" not in text and 'command: cat "a b.py"' in text
    assert ctxtop("read", path, made.copy).out == "beta line 0 [cut]"
    assert "The work is on shop/cart.py." in ctxtop("read", path, "t2").out


def test_selectors(home):
    made = story()
    path = made.write(home)

    def seqs(selector, *options):
        return [row["seq"] for row in json_lines(ctxtop("read", path, selector, "--json", *options).out)]

    assert seqs("W1") + seqs("W2") + seqs("W3") == seqs("all") == sorted(made.costs)
    assert seqs("W2")[0] == made.checkpoint and seqs("all", "--events") == list(range(made.seq))
    assert seqs(f"{made.request}-{made.first}") == [made.request, made.request + 1, made.first]
    for wrong, status in (("T9", 1), ("W9", 1), ("9999", 1), ("9-1", 2), ("what", 2)):
        assert ctxtop("read", path, wrong, status=status).out == ""


@every_host
def test_exports_are_exact_and_stay_text(home, make, tmp_path):
    made = make()
    made.user(HOSTILE)
    seq = made.tool(HOSTILE)
    path = made.write(home)
    assert ctxtop("read", path, seq).out == HOSTILE == ctxtop_json("read", path, seq)["text"]
    assert HOSTILE in map(str, leaves(json.loads(ctxtop("read", path, seq, "--raw").out)))
    ctxtop("read", path, "all", "--format", "markdown", "-o", target := tmp_path / "out.md")
    markdown = target.read_bytes().decode()
    assert markdown.count(HOSTILE) == 2 and "<script>" not in MarkdownIt().render(markdown)
    assert target.stat().st_mode & 0o077 == 0
    before = path.read_bytes()
    assert "not overwritten" in ctxtop("read", path, "all", "-o", path, status=1).err and path.read_bytes() == before


def leaves(value):
    inner = value.values() if isinstance(value, dict) else value if isinstance(value, list) else None
    return [value] if inner is None else [leaf for item in inner for leaf in leaves(item)]


def test_the_loss_report_leads_with_instructions_and_leaves_out_what_was_kept(home):
    made = story()
    report = ctxtop_json("lost", made.write(home), "T1")
    lost = [(item["kind"], item["text"]) for item in report["items"]]
    assert lost[:3] == [
        ("instruction", text)
        for text in ("Never touch ORDER-7431.", "不要改数据库。", "Fix the rounding in shop/cart.py.")
    ]
    assert ("id", "ORDER-7431") in lost
    assert ("path", "shop/cart.py") not in lost and report["items"][0]["seq"] == made.request
    assert "shop/cart.py" in [item["text"] for item in ctxtop_json("lost", made.session)["items"]]
    assert "no model" in ctxtop("lost", made.session, "T1").out


def test_an_instruction_is_lost_by_the_anchor_that_stops_carrying_it(home):
    made = DshLog()
    request = made.user("Never force-push. See ORDER-74.")
    for summary in ("The user said: never mind.\nNever force-push. ORDER-7431.", "Nothing."):
        made.tool(bulk("a"))
        made.compact(summary)
    path = made.write(home)
    first, second = (
        [(i["text"], i["seq"]) for i in ctxtop_json("lost", path, label)["items"]] for label in ("T1", "T2")
    )
    assert ("Never force-push.", request) not in first and ("ORDER-74", request) in first
    assert second[0] == ("Never force-push.", request)


def test_one_long_listing_does_not_fill_the_first_screen(home):
    made = DshLog()
    made.user("Go.")
    made.tool("".join(f"src/generated/file_{number}.py\n" for number in range(500)))
    made.tool("ok", say="The cause is in billing/tax.py, at commit 3fa9c1d; see https://example.test/spec.")
    made.compact()
    top = [item["text"] for item in ctxtop_json("lost", made.write(home), "T1", "--limit", 6)["items"]]
    assert {"billing/tax.py", "3fa9c1d", "https://example.test/spec"} <= set(top)


def test_status_at_a_past_step(home):
    made = DshLog()
    made.user("Go.")
    big = made.tool(bulk("big", 200), usage=3000)
    then = ctxtop_json("status", made.write(home))
    made.compact()
    made.tool("later", usage=90_000)
    past = ctxtop_json("status", made.write(home), "--at", then["events"] - 1)
    assert all(past[key] == then[key] for key in ("meter", "visible", "composition", "largest", "windows", "anchors"))
    assert past["largest"][0]["seq"] == big and ctxtop_json("status", made.session, "--at", 0)["visible"] == []
