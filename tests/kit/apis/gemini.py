"""Gemini generateContent, bare or in the Code Assist wrapper."""

import re

from kit.apis.base import Api, Refusal, compact, halves, require
from kit.view import Part
from kit.wire import Response

PLACEHOLDER = "skip_thought_signature_validator"
STATUSES = {400: "INVALID_ARGUMENT", 429: "RESOURCE_EXHAUSTED"}


def parts_of(part, role):
    signature = part.get("thoughtSignature", PLACEHOLDER)
    if signature != PLACEHOLDER:
        yield Part("thinking", role, id=signature)
    if call := part.get("functionCall"):
        yield Part("call", role, compact(call.get("args", {})), call.get("id", ""), call["name"])
    elif result := part.get("functionResponse"):
        response, name = result["response"], result.get("id", "")
        output = response.get("output", response.get("error"))
        yield Part("result", role, output if isinstance(output, str) else compact(response), name)
        yield from (Part("image", role, media["inlineData"]["data"], name) for media in result.get("parts", []))
    elif "inlineData" in part:
        yield Part("image", role, part["inlineData"]["data"])
    elif "text" in part:
        yield from [Part("text", role, part["text"])] if part["text"] else []
    else:
        yield Part("other", role, compact(part))


def named(content, key):
    return [(part[key].get("id"), part[key]["name"]) for part in content["parts"] if key in part]


def is_model(content):
    return content.get("role") == "model"


def check_turns(contents):
    require(contents, "contents is not specified")
    require(not is_model(contents[-1]), "Requests ending with a model turn are not supported.")
    for before, content in zip([None, *contents], contents, strict=False):
        require(content["parts"], "Unable to submit request because it must have at least one parts field.")
        for part in content["parts"]:
            require(part.get("text") != "" or "thoughtSignature" in part, "Model input cannot be empty.")
        asked, answered = named(before, "functionCall") if before else [], named(content, "functionResponse")
        if named(content, "functionCall"):
            after_user = is_model(content) and before and not is_model(before)
            require(after_user, "Ensure that function call turn comes immediately after a user turn.")
        if answered:
            require(asked, "Ensure that function response turn comes immediately after a function call turn.")
            # Vertex's rule, with Vertex's misleading text.
            alone = not any("text" in part for part in content["parts"])
            require(alone, "Requests ending with a model turn are not supported: text beside a function response.")
        require(asked == answered, "Ensure that the number of function response parts is equal to that of the calls.")


def check_signatures(contents, thoughts):
    """Any signature must be genuine. Only in the current turn must the first call of each step have one."""
    for part in (part for content in contents for part in content["parts"]):
        signature = part.get("thoughtSignature", PLACEHOLDER)
        require(signature == PLACEHOLDER or signature in thoughts, "Invalid thought signature.")
    for content in reversed(contents):
        if not is_model(content) and any("text" in part for part in content["parts"]):
            return
        first = next((part for part in content["parts"] if "functionCall" in part), None)
        require(not first or "thoughtSignature" in first, "Function call is missing a thought_signature.")


class Gemini(Api):
    name = "gemini"
    generate_paths = (":generateContent", ":streamGenerateContent")
    count_paths = (":countTokens",)
    characters_per_token = 3.6
    cache_minimum = 4096
    cache_seconds = 600

    def unwrap(self, body):
        inner = body.get("request") or body.get("generateContentRequest")
        return {"model": body.get("model")} | inner if inner else body

    def model(self, exchange):
        in_path = re.search(r"/models/([^:]+):", exchange.request.path)
        return in_path[1] if in_path else exchange.body["model"]

    def streams(self, exchange):
        return ":streamGenerateContent" in exchange.request.path

    def read(self, body):
        if body.get("tools"):
            yield Part("tools", "system", compact(body["tools"]))
        for part in body.get("systemInstruction", {}).get("parts", []):
            yield Part("system", "system", part["text"])
        for content in body["contents"]:
            for part in content["parts"]:
                yield from parts_of(part, "assistant" if is_model(content) else "user")

    def check(self, exchange, provider):
        check_turns(exchange.body["contents"])
        check_signatures(exchange.body["contents"], provider.thoughts)

    def count(self, tokens):
        return {"totalTokens": tokens}

    def too_long(self, tokens, window):
        return Refusal(f"The input token count ({tokens}) exceeds the maximum number of tokens allowed ({window}).")

    def error(self, refusal):
        error = {"code": refusal.status, "message": str(refusal), "status": STATUSES.get(refusal.status, "UNAVAILABLE")}
        return Response.plain({"error": error}, refusal.status)

    def parts(self, turn):
        """The signature is on the first call, or else on the text."""
        texts = [{"text": turn.text}] if turn.text else []
        calls = [{"functionCall": {"id": call.id, "args": call.arguments, "name": call.name}} for call in turn.calls]
        if turn.signature or calls:
            (calls or texts)[0]["thoughtSignature"] = turn.signature or PLACEHOLDER
        return texts + calls

    def reply(self, exchange):
        return self._chunk(exchange, self.parts(exchange.turn), last=True)

    def events(self, exchange):
        parts = self.parts(exchange.turn)
        if len(pieces := halves(parts[0].get("text", ""))) == 2:
            yield self._chunk(exchange, [{"text": pieces[0]}], last=False)
            parts[0]["text"] = pieces[1]
        yield self._chunk(exchange, parts, last=True)

    def _chunk(self, exchange, parts, last):
        usage = exchange.usage
        candidate = {"content": {"role": "model", "parts": parts}, "index": 0}
        counts = {"promptTokenCount": usage.input, "totalTokenCount": usage.input}
        if last:
            candidate["finishReason"] = "STOP"
            counts |= {
                "cachedContentTokenCount": usage.cached,
                "candidatesTokenCount": usage.output - usage.thinking,
                "thoughtsTokenCount": usage.thinking,
                "totalTokenCount": usage.input + usage.output,
            }
        chunk = {
            "candidates": [candidate],
            "usageMetadata": counts,
            "modelVersion": exchange.model,
            "responseId": f"reply{exchange.turn.number}",
        }
        return {"response": chunk} if "/v1internal:" in exchange.request.path else chunk
