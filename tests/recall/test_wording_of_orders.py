"""Rules, choices and revocations as people word them, in Chinese and in lists."""

from random import Random

import pytest
from recall.test_checkpoint import chatter, checkpoint, turn
from recall.test_digest import filler
from recall.test_handover import edit
from recall.test_loss_report import lost, session

from ctxtop.engine.recall.digest import digest
from support.dsh_log import DshLog, bulk


def orders_lost(home, *orders, summary="Work goes on."):
    return [text for group, text in lost(session(*orders), home, summary) if group == "orders"]


@pytest.mark.parametrize(
    "rule",
    [
        "客户名字不能出现在报告里",
        "数据库先别动",
        "提交前先问我",
        "Ask before deleting a test.",
        "Oh and leave the API alone.",
    ],
)
def test_a_rule_is_listed(home, rule):
    assert orders_lost(home, rule, "加个目录") == [rule]


@pytest.mark.parametrize(
    "remark",
    [
        "每次启动都报错",
        "改完以后跑一下测试",
        "要不要加个缓存",
        "这个不要紧",
        "现在只能看到一页",
        "把命名统一一下",
        "把这行注释去掉",
        "不行，还是报错",
        "never mind, the snapshot is fine",
        "2026-11-02 10:21:33 ERROR 回调失败，不要重试",
    ],
)
def test_a_remark_is_no_rule(home, remark):
    assert orders_lost(home, "加个目录", remark) == []


@pytest.mark.parametrize(
    ("order", "rules"),
    [
        ("Fix it.\nDo not:\n- use npm\n- edit the lock\nThanks.", ["Do not: use npm", "Do not: edit the lock"]),
        ("不要：\n1、改英文原文\n2、删除图片", ["不要: 改英文原文", "不要: 删除图片"]),
        ("接手这个项目。约定如下：\n一、字段只加不删\n（2）返回值包一层", ["约定: 字段只加不删", "约定: 返回值包一层"]),
        ("1. never push;\n2. don't rebase;\n3. always lint;", ["never push;", "don't rebase;", "always lint;"]),
    ],
)
def test_the_items_of_a_list_keep_their_meaning(home, order, rules):
    assert orders_lost(home / "a", order, "Add a title.") == rules
    assert orders_lost(home / "b", order, "Add a title.", summary=f"The user said:\n{order}") == []


def test_a_rule_in_a_run_on_sentence_outlasts_later_chatter(home):
    made = DshLog()
    chatter(made, 1)
    turn(made, "这个项目写得比较早，当时赶工期，" * 10 + "迁移目录不要动，你看看能优化吗")
    chatter(made, 80)
    assert "迁移目录不要动" in checkpoint(made, home)


@pytest.mark.parametrize("lifted", ["现在开始你可以自己提交了", "小改动直接提交没关系"])
def test_an_old_rule_is_not_shown_without_the_words_that_lift_it(home, lifted):
    made = DshLog()
    turn(made, "不要自动提交")
    chatter(made, 3)
    turn(made, lifted)
    chatter(made, 80)
    text = checkpoint(made, home)
    assert "不要自动提交" in text and lifted in text


def test_each_of_two_rules_in_a_sentence_is_kept_or_lost_alone(home):
    rules = "注释一律用中文，禁止直接推送主干分支"
    assert orders_lost(home, rules, "加个目录", summary="禁止直接推送主干分支。") == [rules]


def test_a_revocation_is_not_kept_by_the_rule_that_it_lifts(home):
    assert orders_lost(home, "图表不要用饼图", "加个目录", "饼图其实也行", summary="图表不要用饼图。") == [
        "饼图其实也行"
    ]


@pytest.mark.parametrize("later", ["把之前的按钮改成红色", "这段注释改成多行的"])
def test_an_ordinary_change_takes_no_rule_back(home, later):
    assert orders_lost(home, "注释一律用中文", later) == ["注释一律用中文"]


def after(home, offer, answer):
    made = DshLog()
    turn(made, "导出太慢，查查原因", offer)
    made.user(answer)
    made.tool(bulk("more", 2500), command="ls")
    edit(made, "a", "b")
    return checkpoint(made, home)


@pytest.mark.parametrize("order", ["对比两种写法", "行号不对", "好像漏了一列", "选择框坏了"])
def test_a_new_task_that_starts_like_a_yes_does_not_bring_back_the_last(home, order):
    assert "follows on" not in after(home, "已经修好。", order)


@pytest.mark.parametrize(
    ("offer", "answer"),
    [
        ("1. 加索引\n2. queue", "第二个"),
        ("方案一：加索引\n方案二：queue", "选 2"),
        ("**方案 A**：加索引\n**方案 B**：queue", "不，用 B 吧"),
        ("Shall I (a) add an index or (b) queue it?", "b"),
    ],
)
def test_the_option_that_was_picked_is_given(home, offer, answer):
    assert "queue" in after(home, offer, answer).partition("your option was")[2].partition("\n")[0]


def test_several_options_are_not_taken_for_the_first(home):
    assert "your option" not in after(home, "1. Index\n2. Queue\n3. Cache", "1, 3")


def test_a_reply_with_no_question_is_not_called_one(home):
    assert "you asked" not in after(home, "It is fixed.", "ok")


@pytest.mark.parametrize(
    ("passage", "needed"),
    [
        ("The cause is the cache, because it is stale. That turned out to be wrong.", "wrong"),
        ("原因是缓存没有失效。但这其实是误判。", "误判"),
        ("Do not:\n- Drop the table, because it is the cause.", "Do not"),
        ("**不做：**\n- 删除旧表，因为它是原因。", "不做"),
    ],
)
def test_a_digest_gives_a_sentence_with_what_denies_it(passage, needed):
    random = Random(0)
    short = digest(
        "\n".join([*(filler(random) for _ in range(20)), passage, *(filler(random) for _ in range(20))]), 100
    )
    assert ("cause" in short or "原因" in short) and needed in short
