"""The types of row, event and item that this reader knows. Any other is counted, and searched whole."""

SUMMARY_ITEMS = frozenset({"compaction", "compaction_summary", "context_compaction"})
BOOKKEEPING_ITEMS = frozenset({"compaction_trigger", "configuration_update", "ghost_snapshot"})
_ITEMS = (
    frozenset(
        {
            "additional_tools",
            "agent_message",
            "custom_tool_call",
            "custom_tool_call_output",
            "function_call",
            "function_call_output",
            "image_generation_call",
            "local_shell_call",
            "message",
            "reasoning",
            "tool_search_call",
            "tool_search_output",
            "web_search_call",
        }
    )
    | SUMMARY_ITEMS
    | BOOKKEEPING_ITEMS
)
_ROWS = frozenset(
    {
        "compacted",
        "dynamic_tools_updated",
        "id_allocation",
        "inter_agent_communication_metadata",
        "retained_context",
        "security_risk_score",
        "session_meta",
        "token_usage_record",
        "turn_context",
        "world_state",
    }
)
_EVENTS = frozenset(
    {
        "agent_message",
        "agent_reasoning",
        "agent_reasoning_raw_content",
        "collab_agent_interaction_end",
        "collab_agent_spawn_end",
        "collab_close_end",
        "collab_resume_end",
        "collab_waiting_end",
        "context_compacted",
        "dynamic_tool_call_request",
        "dynamic_tool_call_response",
        "entered_review_mode",
        "error",
        "exec_command_end",
        "exited_review_mode",
        "guardian_assessment",
        "image_generation_end",
        "item_completed",
        "mcp_tool_call_end",
        "patch_apply_end",
        "sub_agent_activity",
        "task_complete",
        "task_started",
        "thread_goal_updated",
        "thread_name_updated",
        "thread_queue_changed",
        "thread_rolled_back",
        "thread_settings_applied",
        "token_count",
        "turn_aborted",
        "undo_completed",
        "user_message",
        "view_image_tool_call",
        "web_search_end",
    }
)


def unknown_name(row: str, inner: str) -> str:
    """What to count a row under, given its type and its payload's; empty if it is known."""
    if row in ("response_item", "event_msg"):
        return "" if inner in (_EVENTS if row == "event_msg" else _ITEMS) else f"{row}/{inner}"
    return "" if row in _ROWS else row or "untyped"
