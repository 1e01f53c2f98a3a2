"""Reads a report as its readers do."""

import re
import shutil
import subprocess
from contextlib import contextmanager

import pytest
from playwright.sync_api import sync_playwright

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
OFFLINE = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


def needs(*programs):
    return pytest.mark.skipif(not all(map(shutil.which, programs)), reason=f"needs {' and '.join(programs)}")


def text_of(pdf):
    return subprocess.run(
        ["pdftotext", "-layout", pdf, "-"], capture_output=True, text=True, check=True
    ).stdout


def everything(root):
    files = [file for file in root.rglob("*") if file.is_file() and file.suffix != ".png"]
    texts = (text_of(file) if file.suffix == ".pdf" else file.read_text("utf-8") for file in files)
    return re.sub(r"base64,[^\"]+|\d\.\d+", "", " ".join([*texts, *(file.name for file in files)]))


@contextmanager
def browsing(folder, tmp_path):
    """Yields the page, away from its folder, and then checks that it stands alone and fits a phone."""
    alone = tmp_path / "report.html"
    shutil.copy(folder / "report.html", alone)
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=CHROMIUM, args=OFFLINE).new_page()
        requests, problems = [], []
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", lambda message: problems.append(message.text))
        page.goto(alone.as_uri())
        yield page
        assert page.evaluate("[...document.images].filter(i => i.naturalWidth).length") == len(
            list(folder.glob("figures/*.png"))
        )
        assert page.evaluate("[...document.links].every(link => document.querySelector(link.hash))")
        for width in (1200, 390):
            page.set_viewport_size({"width": width, "height": 800})
            assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert ([url for url in requests if not url.startswith("data:")], problems) == ([alone.as_uri()], [])
