"""Simulated clients: for each API, a plain SDK and a coding agent with its habits."""

from kit.clients.chat import ChatSdk, Opencode
from kit.clients.gemini import GeminiCli, GeminiSdk
from kit.clients.messages import ClaudeCode, MessagesSdk
from kit.clients.responses import Codex, ResponsesSdk

AGENTS = {"claude": ClaudeCode, "codex": Codex, "opencode": Opencode, "gemini": GeminiCli}
SDKS = {"messages-sdk": MessagesSdk, "responses-sdk": ResponsesSdk, "chat-sdk": ChatSdk, "gemini-sdk": GeminiSdk}
CLIENTS = AGENTS | SDKS
