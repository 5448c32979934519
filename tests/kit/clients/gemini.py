"""Clients of Gemini generateContent."""

from kit.apis import APIS
from kit.apis.gemini import PLACEHOLDER
from kit.clients.base import SCHEMA, SUMMARY, Client


def picture(data):
    return [{"inlineData": {"mimeType": "image/png", "data": data}}] if data else []


class GeminiSdk(Client):
    host = "generativelanguage.googleapis.com"
    model = "gemini-4-argon"

    def _user(self, words, image=""):
        return [{"parts": [{"text": words}, *picture(image)], "role": "user"}]

    def _assistant(self, turn):
        return [{"parts": APIS["gemini"].parts(turn), "role": "model"}]

    def _results(self, turn, calls):
        parts = [
            {
                "functionResponse": {
                    "id": call.id,
                    "name": made.name,
                    "response": {"error" if call.failed else "output": self._output(call)},
                    **({"parts": picture(call.image)} if call.image else {}),
                }
            }
            for call, made in zip(calls, turn.calls, strict=True)
        ]
        return [{"parts": parts, "role": "user"}]

    def _output(self, call):
        return call.output

    def _request(self, history, purpose):
        tools = [{"name": name, "description": name, "parametersJsonSchema": SCHEMA} for name in self._tool_names()]
        body = {
            "contents": history,
            "systemInstruction": {"parts": [{"text": self.system_prompt}], "role": "user"},
            "tools": [{"functionDeclarations": tools}],
            "generationConfig": {"thinkingConfig": {"includeThoughts": True}},
        }
        method = "streamGenerateContent?alt=sse" if self.stream else "generateContent"
        if purpose == "title":
            config = {"responseMimeType": "application/json"}
            method, body = "generateContent", {"contents": self._user("Rate this task."), "generationConfig": config}
        if purpose == "count":
            method, body = "countTokens", {"contents": history}
        headers = {"user-agent": "google-genai-sdk/3.12.0 gl-python/3.13", "x-goog-api-key": "dummy"}
        return f"/v1beta/models/{self.model}:{method}", headers, body


class GeminiCli(GeminiSdk):
    """With an API key, so with no session id."""

    day = 1
    mcp_prefix = "mcp_aperture_"
    tools = {
        "read": ("read_file", "file_path"),
        "shell": ("run_shell_command", "command"),
        "edit": ("replace", "file_path", "old_string", "new_string"),
    }

    def _session_context(self):
        lines = f"Today is day {self.day}.\n- **Workspace Directories:**\n  - {self.folder}"
        return {"text": f"<session_context>\n{lines}\n</session_context>"}

    def _user(self, words, image=""):
        (content,) = super()._user(words, image)
        return [content if self.history else content | {"parts": [self._session_context(), *content["parts"]]}]

    def _output(self, call):
        wrapped = call.action != "read" and not call.failed
        return f"<untrusted_context>\n{call.output}\n</untrusted_context>" if wrapped else call.output

    def _tool_names(self):
        return super()._tool_names() + ["complete_task"] * bool(self.parent)

    def _parts(self, key):
        return [part for content in self.history for part in content["parts"] if key in part]

    def resume(self):
        """The session context is rebuilt, and the signatures are lost."""
        self.day += 1
        self.history[0]["parts"][0] = self._session_context()
        for part in self._parts("thoughtSignature"):
            del part["thoughtSignature"]
        for part in self._parts("functionCall"):
            part["thoughtSignature"] = PLACEHOLDER

    def shorten_old_results(self, spare=2):
        for part in self._parts("functionResponse")[:-spare]:
            response = part["functionResponse"]["response"]
            if len(response.get("output", "")) > 1000:
                response["output"] = f"{response['output'][:400]}\n... [output truncated]"

    def aside(self, question=""):
        """It has no side questions; model routing is its only side request."""
        return self.title()

    def compact(self):
        """The last turn stays out of the summary."""
        start = len(self._before_turns[-1])
        older, last_turn = self.history[:start], self.history[start:]
        snapshot = f"<state_snapshot>\n{SUMMARY}\n</state_snapshot>"
        view = self.send(snapshot, "compaction", older + self._user("Now write the <state_snapshot>.")).view
        self.history, self._before_turns = [], []
        self.history += [*self._user(snapshot), {"parts": [{"text": "Understood."}], "role": "model"}, *last_turn]
        return view

    def _request(self, history, purpose):
        path, headers, body = super()._request(history, purpose)
        if purpose == "compaction":
            path = f"/v1beta/models/{self.model}:generateContent"
            system = {"parts": [{"text": "Distil the history into a <state_snapshot>."}], "role": "user"}
            body = {"contents": history, "systemInstruction": system}
        return path, headers | {"user-agent": f"GeminiCLI-tui/0.72.0/{self.model} (linux; x64)"}, body
