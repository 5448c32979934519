"""The same stories through real mitmdump, and the providers' own SDKs."""

import anthropic
import openai
import pytest
from conformance.stories import finish_task, seen, untouched
from google import genai

from aperture_ctx.engine.protocol.commands import ListExchanges
from kit import AGENTS, context, wait_for

HELLO = [{"role": "user", "content": "Hello"}]


@pytest.mark.parametrize("world", ["reverse", "intercept"], indirect=True)
def test_plans_stack_in_every_dialect_across_kill_9(world):
    agents = [world.client(name) for name in AGENTS]
    tasks = {agent: [finish_task(agent, name) for name in ("login", "docs", "tests", "release")] for agent in agents}
    for done in range(3):
        for agent in agents:
            assert done or untouched_turn(agent)
            agent.archive(*tasks[agent][done])
        world.restart()
        for agent in agents:
            agent.turn(f"Go on, {done}")
            assert [bool(seen(agent, task)) for task in tasks[agent]] == [False] * (done + 1) + [True] * (3 - done)
    for agent in agents:
        agent.say("Show the first file again")
        first = tasks[agent][0][0]
        assert first.output in agent.use(context("recall", ids=[agent.row(first).id]))


def untouched_turn(agent):
    agent.turn("Anything else?")
    return untouched(agent)


def test_a_refused_cut_is_resent_without_the_client_seeing_it(live_world):
    for name in AGENTS:
        agent = live_world.client(name)
        old = finish_task(agent, "login")
        finish_task(agent, "docs")
        agent.archive(*old)
        live_world.provider.fail_next(400, "This history is not acceptable.")
        agent.turn("Go on")
        assert seen(agent, old) == old


def with_anthropic(url, stream):
    messages = anthropic.Anthropic(base_url=url, api_key="dummy", max_retries=0).messages
    arguments = {"model": "claude-opus-5-6", "max_tokens": 100, "messages": HELLO}
    if not stream:
        return messages.create(**arguments).content[0].text
    with messages.stream(**arguments) as events:
        return events.get_final_text()


def with_responses(url, stream):
    responses = openai.OpenAI(base_url=f"{url}/v1", api_key="dummy", max_retries=0).responses
    if not stream:
        return responses.create(model="gpt-6.3-astra", input="Hello").output_text
    with responses.stream(model="gpt-6.3-astra", input="Hello") as events:
        return events.get_final_response().output_text


def with_chat(url, stream):
    completions = openai.OpenAI(base_url=f"{url}/v1", api_key="dummy", max_retries=0).chat.completions
    if not stream:
        return completions.create(model="gpt-5.6-sol", messages=HELLO).choices[0].message.content
    with completions.stream(model="gpt-5.6-sol", messages=HELLO, stream_options={"include_usage": True}) as events:
        return events.get_final_completion().choices[0].message.content


def with_genai(url, stream):
    with genai.Client(api_key="dummy", vertexai=False, http_options={"base_url": url}) as client:
        if not stream:
            return client.models.generate_content(model="gemini-4-argon", contents="Hello").text
        return "".join(c.text for c in client.models.generate_content_stream(model="gemini-4-argon", contents="Hello"))


@pytest.mark.parametrize("call", [with_anthropic, with_responses, with_chat, with_genai])
def test_an_official_sdk_works_streamed_and_not_and_comes_out_untouched(live_world, call):
    provider = live_world.provider
    for stream in (False, True):
        provider.model.will("Hello to you.", "Hello to you.")
        assert call(live_world.proxy.server.url, stream) == call(live_world.proxy.url, stream) == "Hello to you."
        direct, proxied = provider.exchanges[-2:]
        assert proxied.request.body == direct.request.body
        assert proxied.response.streamed == stream
        usage = wait_for(lambda: live_world.ask(ListExchanges(everything=True))[-1].usage)
        assert (usage.input, usage.output) == (proxied.usage.input, proxied.usage.output)
