"""Running a page in a real browser."""

import html
import json
import os
import re
import shutil
import subprocess

import pytest

BROWSER = next(
    filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None
)
FLAGS = ["--headless", "--no-sandbox", "--disable-background-networking", "--window-size=1400,900"]
FLAGS += ["--disable-component-update", "--host-resolver-rules=MAP * ~NOTFOUND"]
needs_browser = pytest.mark.skipif(not BROWSER, reason="needs Chromium or Chrome")


def in_browser(page, probe, folder):
    # Without the page's own policy, so that escaping alone has to hold.
    assert "default-src 'none'" in page
    probed = folder / "probed.html"
    probed.write_text(page.replace("Content-Security-Policy", "x", 1) + probe, "utf-8")
    command = [BROWSER, *FLAGS, f"--user-data-dir={folder / 'profile'}", "--dump-dom"]
    command += ["--virtual-time-budget=9000", probed.as_uri()]
    # scripts/sanitize preloads a sanitizer, under which the browser hangs.
    env = {name: value for name, value in os.environ.items() if name != "LD_PRELOAD"}
    result = subprocess.run(command, capture_output=True, check=True, timeout=120, env=env)
    dom = result.stdout.decode()
    return json.loads(html.unescape(re.findall(r"FOUND(\{.*\})", dom)[-1]))
