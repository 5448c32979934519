"""Responses that Aperture makes itself."""

from http import HTTPStatus

import msgspec
from mitmproxy import http

ERROR_TYPES = {400: "invalid_request_error", 404: "not_found_error", 413: "request_too_large"}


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


def resend_answer(status: int, path: str) -> http.Response:
    """Has the client send the same request again. A retry of the proxy's own could not be streamed."""
    if status == HTTPStatus.TEMPORARY_REDIRECT:
        return http.Response.make(status, b"", {"location": path})
    answer = error_answer(status, "The provider refused a change to the context. Send the request again.")
    answer.headers.update({"x-should-retry": "true", "retry-after-ms": "1"})
    return answer
