"""The user's words, instructions, skills, plans and to-do lists stay; what is transient may go."""

import pytest

from aperture_ctx.addon.clients import NAMED
from aperture_ctx.engine.parts import Part
from aperture_ctx.engine.profile import Keep
from aperture_ctx.engine.words import Kind, Role

INTERJECTION = "The user sent a new message while you were working:\nuse tabs"
NUDGE = "The task tools haven't been used recently."
NOTIFICATION = "<task-notification>\n<result>Found it.</result>\n</task-notification>"


def reminder(text):
    return f"<system-reminder>\n{text}\n</system-reminder>"


def pair(tool, output="ok", failed=False, text="", **arguments):
    return Part(Kind.CALL, text, tool=tool, arguments=arguments), Part(Kind.RESULT, output, failed=failed)


@pytest.mark.parametrize(
    ("client", "text", "kind"),
    [
        ("claude", "Fix it", Kind.USER),
        ("claude", INTERJECTION, Kind.USER),
        ("claude", reminder(INTERJECTION), Kind.USER),
        ("claude", reminder(NUDGE) + "\n" + reminder(INTERJECTION), Kind.USER),
        ("claude", reminder(NUDGE) + "\nFix it", Kind.USER),
        ("claude", "Fix it\n" + reminder(NUDGE), Kind.USER),
        ("claude", NUDGE, Kind.USER),
        ("claude", NOTIFICATION + "\nWhy did this fail?", Kind.USER),
        ("claude", "<bash-input>ls</bash-input>", Kind.USER),
        ("claude", "<command-name>/plan</command-name><command-args>a cache</command-args>", Kind.USER),
        ("claude", "<command-name>/clear</command-name><command-args></command-args>", Kind.INSTRUCTION),
        ("claude", "Base directory for this skill: /s", Kind.INSTRUCTION),
        ("claude", reminder("Something from a later version"), Kind.INSTRUCTION),
        ("claude", reminder("Note: /p/CLAUDE.md was modified, either by you or not"), Kind.INSTRUCTION),
        (
            "claude",
            reminder("Note: /p/a.py was modified, either by you or not:\n1\tx\n\n... [3 lines] ..."),
            Kind.REMINDER,
        ),
        ("claude", reminder(NUDGE), Kind.REMINDER),
        ("claude", NOTIFICATION, Kind.REMINDER),
        ("claude", reminder(f"A background agent completed a task:\n{NOTIFICATION}"), Kind.REMINDER),
        ("claude", '<teammate-message teammate_id="a">hi</teammate-message>', Kind.REMINDER),
        ("codex", "<div>is broken</div>", Kind.USER),
        ("codex", "# AGENTS.md instructions for /p", Kind.INSTRUCTION),
        ("codex", "<subagent_notification>{}</subagent_notification>", Kind.REMINDER),
        ("codex", "<subagent_notification>{}</subagent_notification> means what?", Kind.USER),
        ("opencode", reminder("Plan mode"), Kind.INSTRUCTION),
        ("opencode", '<task id="s" state="completed">x</task>', Kind.REMINDER),
        ("opencode", "Attached media from tool result:", Kind.REMINDER),
        ("gemini", "<session_context>x</session_context>", Kind.INSTRUCTION),
        ("gemini", "<hook_context>x</hook_context>\n\nFix it", Kind.USER),
        ("gemini", "Background execution update:\n<background_output>x", Kind.REMINDER),
    ],
)
def test_text_in_a_user_message(client, text, kind):
    assert NAMED[client].kind(Part(Kind.USER, text), Role.USER) is kind


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ("<total_tokens>9 tokens left</total_tokens>", Kind.REMINDER),
        (f"{NUDGE}\n\nHere are the existing tasks:\n\n#1. [pending] x", Kind.REMINDER),
        (f"{NUDGE}\n\nThe following skills are available", Kind.INSTRUCTION),
        (f"{NUDGE}\n\n{INTERJECTION}", Kind.USER),
        ("", Kind.INSTRUCTION),
    ],
)
def test_claude_system_messages_go_only_if_all_of_them_may(text, kind):
    assert NAMED["claude"].kind(Part(Kind.INSTRUCTION, text), Role.SYSTEM) is kind


@pytest.mark.parametrize("client", NAMED.values(), ids=NAMED)
def test_replies_and_results_keep_their_kind(client):
    assert client.kind(Part(Kind.REPLY, NOTIFICATION), Role.ASSISTANT) is Kind.REPLY
    assert client.kind(Part(Kind.RESULT, reminder(INTERJECTION)), Role.USER) is Kind.RESULT


@pytest.mark.parametrize(
    ("client", "call", "reason"),
    [
        ("claude", pair("Read", "text"), None),
        ("claude", pair("Read", f"text\n\n{reminder(NUDGE)}\n"), None),
        ("claude", pair("Read", f"text\n\n{reminder(INTERJECTION)}\n{reminder(NUDGE)}"), Keep.USER_WORDS),
        ("claude", pair("Read", f"text\n{reminder(INTERJECTION + ' in <system-reminder> tags')}"), Keep.USER_WORDS),
        ("claude", pair("Read", f"text\n\n{reminder('Contents of /p/lib/CLAUDE.md')}"), Keep.INSTRUCTION),
        ("claude", pair("Read", f"text\n{reminder(INTERJECTION)}\nmore"), Keep.USER_WORDS),
        ("claude", pair("AskUserQuestion", "A form not seen yet"), Keep.USER_WORDS),
        ("claude", pair("Edit", "Refused, and the user said:\nno", failed=True), Keep.USER_WORDS),
        ("claude", pair("ExitPlanMode", "User has approved your plan."), Keep.USER_WORDS),
        ("claude", pair("Skill"), Keep.SKILL),
        ("claude", pair("Skill", failed=True), None),
        ("claude", pair("ToolSearch"), Keep.TOOL_REFERENCE),
        ("codex", pair("request_user_input"), Keep.USER_WORDS),
        ("codex", pair("exec", text="await tools.update_plan({})"), Keep.TODO),
        ("codex", pair("exec_command", text="cat /h/.codex/skills/pdf/SKILL.md"), Keep.SKILL),
        ("codex", pair("exec_command", text="cat src/skills/pdf/SKILL.md"), None),
        ("opencode", pair("bash", "The user rejected permission to do it: use make"), Keep.USER_WORDS),
        ("opencode", pair("read", "text\n" + reminder("Instructions from: /p/AGENTS.md")), Keep.INSTRUCTION),
        ("gemini", pair("exit_plan_mode", "Plan rejected. User feedback: shorter"), Keep.USER_WORDS),
        ("gemini", pair("activate_skill"), Keep.SKILL),
    ],
)
def test_why_a_result_stays(client, call, reason):
    assert NAMED[client].keeps([call]).get(0) is reason


def test_only_the_latest_list_that_was_written_stays():
    calls = [pair("TodoWrite"), pair("Read"), pair("TodoWrite"), pair("TodoWrite", failed=True)]
    assert NAMED["claude"].keeps(calls) == {2: Keep.TODO}


def test_open_tasks_stay_with_their_last_change():
    calls = [
        pair("TaskCreate", "Task #1 created"),
        pair("TaskCreate", "Task #2 created"),
        pair("TaskUpdate", taskId="2", status="pending"),
        pair("TaskUpdate", taskId="1", status="completed"),
        pair("TaskUpdate", taskId="2", status="in_progress"),
    ]
    assert NAMED["claude"].keeps(calls) == {1: Keep.TODO, 4: Keep.TODO}


@pytest.mark.parametrize(
    ("client", "text"),
    [
        ("claude", " - Primary working directory: /my code\n - More"),
        ("codex", "<cwd>/my code</cwd>"),
        ("opencode", "  Working directory: /my code\n"),
        ("gemini", "- **Workspace Directories:**\n  - /my code\n  - /other"),
    ],
)
def test_the_folder_is_read_from_instructions(client, text):
    assert (NAMED[client].folder(text), NAMED[client].folder("Nothing")) == ("/my code", "")
