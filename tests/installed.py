"""Try an installed crossfix from outside the checkout: python tests/installed.py"""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

import httpx

import crossfix

COMMAND = Path(sys.executable).with_name("crossfix")

assert not Path(crossfix.__file__).is_relative_to(Path(__file__).resolve().parents[1] / "src")
with tempfile.TemporaryDirectory() as folder:
    subprocess.run([COMMAND, "demo", "town", "--places", "6"], cwd=folder, check=True)
    for page in "result.html", "report/index.html":
        assert "data:image/" in Path(folder, "town", page).read_text(encoding="utf-8")

    serve = [COMMAND, "serve", "data", "--port", "0"]
    with subprocess.Popen(serve, cwd=folder, stdout=subprocess.PIPE, text=True) as server:
        try:
            link = next(line.split()[-1] for line in server.stdout if "/welcome/" in line)
            with httpx.Client(base_url=link.split("/welcome/")[0], trust_env=False) as browser:
                page = browser.get(link).raise_for_status().text
                files = re.findall(r'"(/static/[^"]+)"', page)
                assert files
                for file in [*files, "/static/leaflet/leaflet.js", "/static/app/workspace.js"]:
                    browser.get(file).raise_for_status()
        finally:
            server.terminate()
print("The demo, its pages and the web app work from", Path(crossfix.__file__).parent)
