"""What every simulated client does: keep a history, send it whole, and tell the model what to reply."""

import copy
import json
from dataclasses import replace

from kit.calls import Call, filler
from kit.model import ToolCall, Turn
from kit.user import User
from kit.wire import Request

CONTEXT_TOOLS = ("context_status", "context_search", "context_recall", "context_plan")
SYSTEM_PROMPT = "You are a coding agent. Follow the style of this sample.\n" + filler("style sample", 90)[0]
SUMMARY = "Earlier, several files were read and the work was finished."
SCHEMA = {"type": "object", "properties": {}}
MOST_RESENDS = 3


class Refused(AssertionError):
    """The provider, or the proxy, turned a request down."""


class Client(User):
    """A subclass speaks one API: `_user`, `_assistant` and `_results` make messages, and `_request` a request.

    A purpose is "main", "aside" (history and a throwaway question), "title", "compaction" or "count".
    """

    host: str
    model: str
    has_session = False  # it names its conversation in each request
    can_count = True
    mcp_prefix = ""
    tools = {"read": ("read_file", "path"), "shell": ("run", "command"), "edit": ("edit_file", "path", "old", "new")}

    def __init__(self, world, model=None, context_tools=True, stream=True, folder="/home/dev/shop", reuse_ids=False):
        self.world, self.folder, self.stream, self.reuse_ids = world, folder, stream, reuse_ids
        self.model = model or self.model
        self.context_tools = context_tools
        self.system_prompt = f"{SYSTEM_PROMPT}\nWorking directory: {folder}"
        self.parent = None  # the client that started this one as a subagent
        self.forked_from = None
        self._begin([])

    def _begin(self, history):
        self.session = self.world.new_id()
        self.conversation = None  # Aperture's id for it, after the first request
        self.history = history
        self.exchanges = []  # the main requests that the provider accepted
        self._before_turns = []

    @property
    def view(self):
        """What the model saw of the latest main request."""
        return self.exchanges[-1].view

    def sees(self, call):
        """Whether the whole output of a call is in view, as a tool result."""
        return self.view.of("result").has(call.output)

    def answer_to(self, call):
        """What the model reads as the result of a call."""
        return self.view.result(call.id)

    # The steps of a story. Those that send a request return its view.

    def turn(self, words, *steps, answer="Done."):
        """The user speaks, the model takes each step (a call, or a list of parallel calls), and answers."""
        self.say(words)
        for step in steps:
            self.step(*[step] if isinstance(step, Call) else step)
        return self.answer(answer)

    def say(self, words, image=""):
        self._before_turns.append(copy.deepcopy(self.history))
        self.history += self._user(words, image)

    def step(self, *calls, text="", thinking=120):
        """Send the history; the model makes these calls. Their results go out with the next request."""
        wire = [self._tool_call(call) for call in calls]
        if self.reuse_ids:
            wire = [replace(call, id=self._reused_id(index)) for index, call in enumerate(wire)]
        turn = self.send(Turn(text, wire, thinking)).turn
        for call, made in zip(calls, turn.calls, strict=True):
            call.id = made.id
        self.history += self._assistant(turn)
        self.history += self._results(turn, calls) if calls else []
        return self.view

    def answer(self, text="Done.", thinking=120):
        return self.step(text=text, thinking=thinking)

    def use(self, call, answer="Done."):
        """The model makes one call, reads its result, which is returned, and ends its turn."""
        self.step(call)
        self.answer(answer)
        return self.answer_to(call)

    def lose_reply(self):
        """Send the history and keep nothing of the reply, so that the next request is a retry."""
        return self.send("This reply is lost.").view

    def interject(self, words):
        """The user types while tools run."""
        self.history += self._user(words)

    def remind(self, reminder="The task list is empty."):
        """The client adds a transient reminder, if it has such a habit."""

    def rewind(self, turns=1):
        """Go back to before the user's last `turns` messages."""
        self.history = self._before_turns[-turns]
        del self._before_turns[-turns:]

    def resume(self):
        """The client is closed, and opened again on this conversation."""

    def fork(self):
        """A new session that continues a copy of this history."""
        fork = copy.copy(self)
        fork._begin(copy.deepcopy(self.history))
        fork.parent, fork.forked_from = None, self
        return fork

    def subagent(self, forked=False):
        """A subagent, with a history of its own or, if forked, a copy of this one."""
        child = self.fork()
        child.parent = self
        if not forked:
            child.history, child.forked_from = [], None
        return child

    def aside(self, question="What was that file called?"):
        """A side question: the whole history, a throwaway message, and no trace afterwards."""
        return self.send("It was in src.", "aside", self.history + self._user(question)).view

    def title(self):
        return self.send('{"title": "Some work"}', "title", []).view

    def count_tokens(self):
        """The exchange of a token count for the history as it stands."""
        return self.send(None, "count")

    def compact(self):
        """The client has its history summarised and starts over from the summary. Returns that request's view."""
        view = self.send(SUMMARY, "compaction", self.history + self._user("Summarise this conversation.")).view
        self.history, self._before_turns = [], []
        self.history += self._user(f"A summary of the conversation so far: {SUMMARY}")
        return view

    def send(self, reply, purpose="main", history=None):
        """One request, and any resend that the proxy asks for. Returns the provider's last exchange."""
        provider, proxy = self.world.provider, self.world.proxy
        path, headers, body = self._request(copy.deepcopy(self.history if history is None else history), purpose)
        request = Request(path, {"content-type": "application/json", **headers}, json.dumps(body).encode(), self.host)
        self.last_request, start = request, len(provider.exchanges)
        provider.model.will(*[reply] if reply else [])
        try:
            for _ in range(1 + MOST_RESENDS):
                response = proxy.send(request)
                if response.status != 307 and response.headers.get("x-should-retry") != "true":
                    break
        finally:
            provider.model.replies.clear()
            self.world.clock.advance(self.world.seconds_per_request)
        for exchange in provider.exchanges[start:]:
            if exchange.refusal and not self.world.expects_refusals:
                raise Refused(f"{exchange.refusal}\n{exchange.sent!r}")
        if response.status != 200:
            raise Refused(f"{response.status} {response.body.decode()}")
        exchange = next(exchange for exchange in provider.exchanges[start:] if exchange.response.status == 200)
        assert response.body == exchange.response.body, "the reply was changed on its way"
        if purpose == "main":
            self.exchanges.append(exchange)
            self.conversation = proxy.last_conversation()
        return exchange

    def _tell_proxy(self, command):
        return self.world.ask(command)

    def _tool_names(self):
        own = [name for name, *_ in self.tools.values()]
        return own + [self.mcp_prefix + name for name in CONTEXT_TOOLS if self.context_tools]

    def _tool_call(self, call):
        if call.action in self.tools:
            name, *keys = self.tools[call.action]
            return ToolCall(name, dict(zip(keys, call.arguments.values(), strict=True)))
        return ToolCall(self.mcp_prefix * (call.action in CONTEXT_TOOLS) + call.action, call.arguments)

    def _reused_id(self, index):
        return f"call_{index}"
