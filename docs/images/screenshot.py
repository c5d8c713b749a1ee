"""Takes the pictures from the demo. Run `.venv/bin/python docs/images/screenshot.py`, with Chromium installed."""

import io
import re
import shutil
import subprocess
import sys
from pathlib import Path

from PIL import Image
from playwright.sync_api import sync_playwright

PAGES = {"ladder.png": "/", "overview.png": "/overview"}


def photograph(url):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(
            viewport={"width": 1280, "height": 860}, device_scale_factor=1.25, color_scheme="light"
        )
        for name, path in PAGES.items():
            page.goto(url + path)
            picture = Image.open(io.BytesIO(page.screenshot())).convert("RGB")
            picture.quantize(256).save(Path(__file__).with_name(name), optimize=True)


def main():
    command = [
        sys.executable,
        "-m",
        "cleanstretch",
        "demo",
        "--forever",
        "--otlp-http-port=0",
        "--otlp-grpc-port=0",
        "--web-port=0",
    ]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as demo:
        try:
            addresses = (re.search(r"http://\S+", line) for line in demo.stdout)
            address = next(filter(None, addresses), None) or sys.exit("The demo gave no address.")
            photograph(address[0])
        finally:
            demo.terminate()


if __name__ == "__main__":
    main()
