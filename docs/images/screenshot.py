"""Takes ladder.png from the demo. Run `.venv/bin/python docs/images/screenshot.py`, with Chromium installed."""

import io
import re
import shutil
import subprocess
import sys
from pathlib import Path

from PIL import Image
from playwright.sync_api import sync_playwright

PICTURE = Path(__file__).with_name("ladder.png")


def photograph(url):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(
            viewport={"width": 1280, "height": 800}, device_scale_factor=1.5, color_scheme="light"
        )
        page.goto(url)
        return page.screenshot()


def main():
    command = [sys.executable, "-m", "cleanstretch", "demo", "--forever"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as demo:
        try:
            addresses = (re.search(r"http://\S+", line) for line in demo.stdout)
            address = next(filter(None, addresses), None) or sys.exit("The demo gave no address.")
            picture = photograph(address[0])
        finally:
            demo.terminate()
    Image.open(io.BytesIO(picture)).convert("RGB").quantize(256).save(PICTURE, optimize=True)
    print(f"{PICTURE.name}: {PICTURE.stat().st_size // 1000} KB")


if __name__ == "__main__":
    main()
