"""DSH's names for its events and for where a message came from."""

from ...model.message import Json, as_object, as_text
from ...model.session import Stored
from ...model.table import Kind

MESSAGE_KINDS = {
    "assistant/message": Kind.ASSISTANT,
    "tool/result": Kind.RESULT,
    "user/message": Kind.USER,
    "steering/message": Kind.USER,
    "system/message": Kind.SYSTEM,
    "developer/message": Kind.CONTEXT,
}
HOLDING: dict[str, Stored] = {
    "session/title": "title",
    "goal/change": "goal",
    "todo/write": "todos",
    "deliverables/presented": "files",
}
NESTED_CALLS = ("tool/ptc-dispatch", "tool/code-dispatch")
"""In code mode the model calls only `run_code`, and each real call is logged with its result as one of these."""
BOOKKEEPING = frozenset(
    """agent-preset/selected approval/policy command/done command/run feedback/message-delete feedback/message-put
    feedback/record hook/invoked hook/result image/offload job/registered job/settled llm/retry llm/retry-started
    model/selection permission/preset plan/mode sandbox/mode schedule/change session-log-deepseek/delivery-accepted
    session/title-llm-request step/end step/start subagent/catalog subagent/descriptor subagent/model-selection-policy
    team/member team/message/delivered team/message/queued team/task tool-workflow/agent-end tool-workflow/agent-start
    tool-workflow/run-end tool-workflow/run-start tool/code-dispatch-start tool/ptc-dispatch-start
    web/deepseek-search-llm-request working-directory/change workspace/changes""".split()  # noqa: SIM905
)
SOURCE_KINDS = {
    "user": Kind.USER,
    "user-question-reply": Kind.USER,
    "schedule": Kind.DELEGATOR,
    "webhook": Kind.DELEGATOR,
}
RELAYED = ("agent-message", "coordinator")
"""From another agent: an order only if that is the parent."""
SKILL, REWIND = "skill-invocation", "dsh-rewind"
PUT_BACK = ("agent-instructions", "runtime-context", "skill-catalog", "@deepseek-ai/dsh-system-prompt")


def source_name(source: Json) -> str:
    """Before format 4 most were of the kind `plugin`, with a name beside it."""
    return as_text(source.get("plugin" if source.get("kind") == "plugin" else "kind"))


def body_of(row: Json) -> Json:
    """Early format 0 has no `message` around a reply or a result."""
    data = as_object(row.get("data"))
    return data if "content" in data else as_object(data.get("message"))


def call_id_of(body: Json) -> str:
    return as_text(as_object(body.get("source")).get("callId") or body.get("callId"))
