"""The programs that the tests need besides Python. `make test` runs this first, to say how to get them."""

import shutil
import sys
from pathlib import Path

HOW_TO_GET = {
    "Chromium": "sudo apt-get install chromium fonts-noto-cjk\n  or: .venv/bin/playwright install chromium",
    "llama-server": "micromamba create -p .tools/llama -c conda-forge 'llama.cpp=*=cpu*'\n"
    "  or put any build of llama.cpp on your PATH",
}


def has_chromium():
    if shutil.which("chromium"):
        return True
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        return Path(playwright.chromium.executable_path).is_file()


if __name__ == "__main__":
    found = {"Chromium": has_chromium(), "llama-server": shutil.which("llama-server")}
    advice = [
        f"The tests need {name}. Get it with:\n  {HOW_TO_GET[name]}" for name in found if not found[name]
    ]
    sys.exit("\n".join(advice) or None)
