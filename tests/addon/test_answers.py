import httpx2
import pytest

from aperture_ctx.addon.answers import resend_answer


@pytest.mark.parametrize("path", ["/v1/messages?beta=true", "//v1/messages"])
def test_a_resend_goes_to_the_same_host(path):
    asked = httpx2.URL(f"http://127.0.0.1:8787{path}")
    again = asked.join(resend_answer(307, path).headers["location"])
    assert (again.netloc, again.raw_path.lstrip(b"/")) == (asked.netloc, asked.raw_path.lstrip(b"/"))
