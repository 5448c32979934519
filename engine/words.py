"""The design's vocabulary, shared by the engine and everything that talks to it."""

from enum import StrEnum


class Kind(StrEnum):
    SYSTEM = "system"
    TOOLS = "tools"
    USER = "user_text"
    INSTRUCTION = "instruction"  # from the client, and lasting: project rules, skills, the environment
    REMINDER = "reminder"  # from the client, and transient; also a subagent's notification
    REPLY = "reply"
    THINKING = "thinking"
    CALL = "tool_call"
    RESULT = "tool_result"
    IMAGE = "image"
    OTHER = "other"  # not understood, so never touched


class Role(StrEnum):
    USER = "user"  # tool results too
    ASSISTANT = "assistant"
    SYSTEM = "system"


class Zone(StrEnum):
    PRIMACY = "primacy"
    MIDDLE = "middle"
    RECENCY = "recency"


class State(StrEnum):
    LIVE = "live"
    PINNED = "pinned"
    LEAVING = "leaving"  # committed; leaves with the next request
    RETURNING = "returning"
    ARCHIVED = "archived"
    COMPRESSED = "compressed"
    DROPPED = "dropped"  # thinking that a cut made invalid
    GONE = "gone"  # no longer in the client's history; still searchable


class Actor(StrEnum):
    USER = "user"
    MODEL = "model"
    AUTOPILOT = "autopilot"


class Mode(StrEnum):
    AUTO = "auto"
    SUGGEST = "suggest"
    OBSERVE = "observe"


class Purpose(StrEnum):
    MAIN = "main"  # advances a conversation, a subagent's included
    RETRY = "retry"
    SIDE = "side"  # a title, a suggestion, a side question
    COUNT = "count"
    COMPACTION = "compaction"  # the client's
    SUMMARY = "summary"  # Aperture's own
    UNTOUCHED = "untouched"  # unreadable, signed, or a history held by the server
