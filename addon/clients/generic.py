"""Any other program."""

import ssl
from collections.abc import Mapping

import certifi

from aperture_ctx.addon.clients.base import Client
from aperture_ctx.addon.clients.wiring import ORIGINS, Launch, Site

BASE_URLS = {
    "ANTHROPIC_BASE_URL": ORIGINS["anthropic"],
    "OPENAI_BASE_URL": ORIGINS["openai"] + "/v1",
    "GOOGLE_GEMINI_BASE_URL": ORIGINS["gemini"],
}
# Unlike Node's, these replace the usual roots, so they must hold them too.
CA_VARIABLES = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE")


class Generic(Client):
    def sent(self, headers: Mapping[str, str]) -> bool:
        return True

    def launch(self, site: Site, args: list[str]) -> Launch:
        """Base URLs for the official SDKs, and interception for a program that names its provider itself."""
        run, urls = site.route({name: site.environ.get(name) or official for name, official in BASE_URLS.items()})
        roots = site.environ.get("SSL_CERT_FILE") or ssl.get_default_verify_paths().cafile or certifi.where()
        trust = site.intercepted(run, *CA_VARIABLES, roots=roots) | site.intercepted(run, self.ca_variable)
        return Launch(run, args, urls | trust)
