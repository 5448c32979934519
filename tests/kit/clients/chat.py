"""Clients of OpenAI Chat Completions."""

from kit.apis import APIS
from kit.clients.base import SCHEMA, SUMMARY, Client


def text(words):
    return {"type": "text", "text": words}


class ChatSdk(Client):
    host = "api.openai.com"
    model = "gpt-5.6-sol"
    can_count = False

    def _user(self, words, image=""):
        picture = {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{image}"}}
        return [{"role": "user", "content": [text(words), picture] if image else words}]

    def _assistant(self, turn):
        return [APIS["chat"].message(turn)]

    def _results(self, turn, calls):
        """A tool message cannot hold an image, so a user message brings it."""
        results = [{"role": "tool", "tool_call_id": call.id, "content": call.output} for call in calls]
        pictures = [self._user("Attached media from tool result:", call.image)[0] for call in calls if call.image]
        return results + pictures

    def _request(self, history, purpose):
        tools = [
            {"type": "function", "function": {"name": name, "description": name, "parameters": SCHEMA}}
            for name in self._tool_names()
        ]
        body = {"messages": [{"role": "system", "content": self.system_prompt}, *history], "tools": tools}
        if purpose == "title":
            system = {"role": "system", "content": "You are a title generator."}
            body = {"messages": [system, *self._user("Name this piece of work.")]}
        streaming = {"stream": True, "stream_options": {"include_usage": True}} if self.stream else {}
        headers = {"user-agent": "OpenAI/Python 3.77.0", "authorization": "Bearer sk-dummy"}
        return "/v1/chat/completions", headers, {"model": self.model, **body, **streaming}


class Opencode(ChatSdk):
    has_session = True
    mcp_prefix = "aperture_"
    tools = {
        "read": ("read", "filePath"),
        "shell": ("bash", "command"),
        "edit": ("edit", "filePath", "oldString", "newString"),
    }

    def remind(self, reminder="Plan mode is active."):
        """It goes on the user's latest message, and is taken back at the next one."""
        last = self.history[-1]
        if last["role"] == "user" and isinstance(last["content"], str):
            last["content"] = [text(last["content"]), text(f"<system-reminder>\n{reminder}\n</system-reminder>")]

    def say(self, words, image=""):
        for message in self.history:
            match message["content"]:
                case [{"text": said}, {"text": added}] if added.startswith("<system-reminder>"):
                    message["content"] = said
        super().say(words, image)

    def resume(self):
        self.system_prompt += "\nIt is now a day later."

    def aside(self, question=""):
        """It has no side questions; a title request is its only side request."""
        return self.title()

    def compact(self):
        """The request is the whole conversation flattened into one text."""
        flat = "\n".join(f"[{message['role']}]: {str(message['content'])[:2000]}" for message in self.history)
        view = self.send(SUMMARY, "compaction", self._user(flat)).view
        self.history = [*self._user("What did we do so far?"), {"role": "assistant", "content": SUMMARY}]
        self._before_turns = []
        return view

    def _request(self, history, purpose):
        path, headers, body = super()._request(history, purpose)
        headers |= {"user-agent": "opencode/1.19.5 ai-sdk/provider-utils/4 runtime/bun/1"}
        headers |= dict.fromkeys(("x-opencode-session-id", "x-session-id", "x-session-affinity"), f"ses_{self.session}")
        if self.parent:
            headers["x-opencode-parent-session-id"] = f"ses_{self.parent.session}"
        if purpose == "compaction":
            del body["tools"]
            body["messages"][0]["content"] = "You are a context summarization agent."
        return path, headers, body
