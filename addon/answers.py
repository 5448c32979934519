"""Responses that Aperture makes itself."""

from http import HTTPStatus

import msgspec
from mitmproxy import http
from mitmproxy.net.http import http1
from mitmproxy.proxy.layers.http import _http1, _http2

ERROR_TYPES = {400: "invalid_request_error", 404: "not_found_error", 413: "request_too_large"}
EXPLANATIONS = {
    413: "The request is over the proxy's `body_size_limit`: {}",
    502: "No answer came from the provider: {}. Check the network, the base URL and HTTPS_PROXY, and try again.",
}


def json_answer(status: int, body: bytes) -> http.Response:
    return http.Response.make(status, body, {"content-type": "application/json"})


def error_answer(status: int, message: str) -> http.Response:
    """One shape with the fields that Anthropic's, OpenAI's and Google's clients each look for."""
    error = {
        "type": ERROR_TYPES.get(status, "api_error"),
        "message": message if message.startswith("Aperture") else f"Aperture: {message}",
        "code": status,
        "status": HTTPStatus(status).name,
    }
    return json_answer(status, msgspec.json.encode({"type": "error", "error": error}))


def replace_error_pages() -> None:
    """mitmproxy answers a failed connection in HTML, of which clients show nothing useful, and has no hook for it."""

    def answer(status: int, cause: str = "") -> http.Response:
        response = error_answer(status, EXPLANATIONS.get(status, "{}").format(cause.rstrip(".")))
        response.content = (response.content or b"").replace(b"<", rb"\u003c")  # HTTP/2 still labels it as HTML
        response.headers["connection"] = "close"
        return response

    vars(_http1)["make_error_response"] = lambda *error: http1.assemble_response(answer(*error))
    vars(_http2)["format_error"] = lambda *error: answer(*error).content


def resend_answer(status: int, path: str) -> http.Response:
    """Has the client send the same request again. A retry of the proxy's own could not be streamed."""
    if status == HTTPStatus.TEMPORARY_REDIRECT:
        # A base URL that ends in a slash can give `//v1`, which as a location would name a host.
        return http.Response.make(status, b"", {"location": f"/.{path}" if path.startswith("//") else path})
    answer = error_answer(status, "The provider refused a change to the context. Send the request again.")
    answer.headers.update({"x-should-retry": "true", "retry-after-ms": "1"})
    return answer
