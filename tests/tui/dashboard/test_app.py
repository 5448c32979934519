import subprocess
import sys
from pathlib import Path


def test_without_a_terminal_it_says_so():
    program = Path(sys.executable).with_name("aperture")
    done = subprocess.run([program], stdin=subprocess.DEVNULL, capture_output=True, text=True)
    assert done.returncode == 1 and "needs a terminal" in done.stderr


async def test_it_opens_in_a_folder_that_is_gone(proxy, dashboard, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tmp_path.rmdir()
    async with dashboard() as user:
        await user.sees("27 blocks")


async def test_an_id_that_is_not_text_is_named(proxy, dashboard):
    async with dashboard(conversation="\udcff", first="not valid UTF-8") as user:
        await user.press("3", "enter")
        await user.sees("27 blocks")
