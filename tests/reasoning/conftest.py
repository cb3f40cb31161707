"""A fake chat server on loopback, and small triplets for it to judge."""

import base64
import json
import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pandas as pd
import pytest
import stamina
from PIL import Image


class Fake(ThreadingHTTPServer):
    """`respond` gives a reply for each request's body: JSON, or a status with JSON."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.models, self.seen, self.keys = ["seer"], [], []
        self.respond = lambda _: self.completion(self.answer())

    @staticmethod
    def answer(score=2, numbers=range(1, 31), **changes):
        entries = {str(number): {"why": f"reason {number}", "s": score} for number in numbers}
        whole = {"check": "lantern", **entries, "match": score == 2, "damage": "Minor"}
        return json.dumps(whole | changes)

    @staticmethod
    def completion(content, finish="stop", read=2000, **fields):
        choice = {"message": {"content": content, **fields}, "finish_reason": finish}
        return {"choices": [choice], "usage": {"prompt_tokens": read, "completion_tokens": 500}}

    @staticmethod
    def text(body):
        return "".join(part.get("text", "") for part in body["messages"][0]["content"])

    @staticmethod
    def pictures(body):
        parts = [part["image_url"] for part in body["messages"][0]["content"] if "text" not in part]
        return [base64.b64decode(part["url"].partition(",")[2]) for part in parts]


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send({"data": [{"id": name} for name in self.server.models]})

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.seen.append(body)
        self.server.keys.append(self.headers["Authorization"])
        self.send(self.server.respond(body) if self.path == "/v1/chat/completions" else (404, {}))

    def send(self, reply):
        status, content = reply if isinstance(reply, tuple) else (200, reply)
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(content).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def server():
    with Fake() as fake, stamina.set_testing(True, attempts=4):
        threading.Thread(target=fake.serve_forever, args=[0.01], daemon=True).start()
        fake.models = [f"seer-{uuid.uuid4().hex[:8]}"]  # which no cache has met
        yield fake
        fake.shutdown()


@pytest.fixture
def plain_triplets(tmp_path):
    """Writes a table of triplets of plain colours, and gives its path."""

    def write(count=1, **columns):
        rows = [{"id": f"secret{at}", "lat": 51.54321, "lon": at / 100} for at in range(count)]
        for at, row in enumerate(rows):
            for shade, role in enumerate(["photo", "street", "aerial"]):
                row[role] = f"secret-{role}-{at}.jpg"
                (exif := Image.Exif())[270] = "secret"
                picture = Image.new("RGB", (80, 60), (20 * at, 80 * shade, 90))
                picture.save(tmp_path / row[role], exif=exif, comment="secret")
        pd.DataFrame(rows).assign(**columns).to_csv(tmp_path / "triplets.csv", index=False)
        return tmp_path / "triplets.csv"

    return write
