import pytest

from aperture_ctx.addon.hosts import is_loopback, is_provider


@pytest.mark.parametrize(
    "host",
    [
        "API.anthropic.com",
        "chatgpt.com",
        "aiplatform.googleapis.com",
        "us-east5-aiplatform.googleapis.com",
        "cloudcode-pa.googleapis.com",
        "shop.openai.azure.com",
        "shop.services.ai.azure.com",
        "api.business.githubcopilot.com",
        "bedrock-runtime.eu-west-1.amazonaws.com",
        "openrouter.ai",
    ],
)
def test_providers(host):
    assert is_provider(host, 443, ())


@pytest.mark.parametrize(
    "host",
    ["api.anthropic.com.example.org", "notchatgpt.com", "oauth2.googleapis.com", "auth.openai.com", "github.com"],
)
def test_other_hosts(host):
    assert not is_provider(host, 443, ())


@pytest.mark.parametrize("entry", ["llm.test", "llm.test:8000", " LLM.test ", "http://llm.test:8000/v1", "*.test"])
def test_a_configured_host_as_people_write_it(entry):
    assert is_provider("llm.test", 8000, (entry,))
    assert not is_provider("llm.test.example.org", 8000, (entry,))


def test_a_configured_port_is_the_only_one():
    assert not is_provider("llm.test", 8001, ("llm.test:8000", "", "[", "a:b"))
    assert is_provider("::1", 8000, ("[::1]:8000",))


def test_loopback():
    assert all(map(is_loopback, ["127.0.0.1", "127.8.0.1", "::1", "::1%lo", "::ffff:127.0.0.1", "localhost"]))
    assert not any(map(is_loopback, ["192.168.1.2", "::ffff:10.0.0.1", "fe80::1%eth0", "localhost.example.org"]))
