import pytest

from aperture_ctx.tui import text


def test_escapes_controls_and_overrides_are_made_visible():
    assert text.printable("\x1b[2J\x07\r\x9b\u202e\ud83d") == "␛[2J␇␍<U+009B><U+202E><U+D83D>"


def test_ordinary_text_stays():
    assert text.printable("a\tb\r\nשלום 👩\u200d💻 [b]") == "a\tb\nשלום 👩\u200d💻 [b]"
    assert text.one_line(" a\n\tb\x1b ") == "a b␛"


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        (text.fill(45_200, 200_000), "45.2k / 200.0k (23%)"),
        (text.tokens(999_999), "1.00M"),
        (text.tokens(-840), "-840"),
        (text.dollars(-0.03), "-$0.03"),
        (text.dollars(-0.0001), "$0.00"),
        (text.dollars(0.004), "$0.004"),
        (text.duration(0.32), "320ms"),
        (text.duration(59.7), "1m 00s"),
        (text.duration(7800), "2h 10m"),
        (text.duration(300_000), "3d"),
    ],
)
def test_figures(written, expected):
    assert written == expected
