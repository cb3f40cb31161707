"""The real command behind a real nginx with TLS, configured with the example in the manual."""

import os
import re
import shutil
import socket
import ssl
import subprocess
import sys
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import httpx
import pytest

MANUAL = Path(__file__).parents[2] / "docs" / "deployment.md"
NGINX = shutil.which("nginx", path=f"{os.environ['PATH']}:/usr/sbin")
PASSWORD = "river-bank-42"

pytestmark = pytest.mark.skipif(not NGINX, reason="needs nginx")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


def write_configuration(folder, port, app_port):
    """Only the example's ports, name and file paths are changed."""
    example = re.search(r"```nginx\n(.*?)```", MANUAL.read_text(), re.DOTALL)[1]
    for old, new in {
        "listen 443": f"listen 127.0.0.1:{port}",
        "127.0.0.1:8000": f"127.0.0.1:{app_port}",
        "photos.example.org": "localhost",
        "/etc/ssl/": f"{folder}/",
    }.items():
        assert old in example
        example = example.replace(old, new)
    buffers = "client_body", "proxy", "fastcgi", "uwsgi", "scgi"
    paths = "".join(f"{name}_temp_path {folder}/{name};" for name in buffers)
    (path := folder / "nginx.conf").write_text(
        f"daemon off; master_process off; pid {folder}/pid; events {{}}\n"
        f"http {{ access_log off; {paths}\n{example}}}"
    )
    return path


@pytest.fixture
def proxied(tmp_path):
    """Gives the first admin's link, and a way to connect from an address of this machine."""
    port, app_port = free_port(), free_port()
    site, certificate = f"https://localhost:{port}", tmp_path / "photos.pem"
    request = "openssl req -x509 -newkey rsa:2048 -nodes -days 1 -subj /CN=localhost"
    files = ["-keyout", tmp_path / "photos.key", "-out", certificate]
    names = ["-addext", "subjectAltName=DNS:localhost"]
    subprocess.run([*request.split(), *names, *files], check=True, capture_output=True)
    serve = [sys.executable, "-m", "crossfix", "serve", tmp_path / "data", "--url", site]
    nginx = [NGINX, "-e", "stderr", "-c", write_configuration(tmp_path, port, app_port)]
    environment = os.environ | {"CROSSFIX_DATABASE_URL": ""}
    with ExitStack() as stack:

        def start(command, **options):
            process = stack.enter_context(subprocess.Popen(command, text=True, **options))
            stack.callback(process.terminate)
            return process

        def connect(address="127.0.0.1"):
            trust = ssl.create_default_context(cafile=certificate)
            transport = httpx.HTTPTransport(verify=trust, local_address=address)
            options = {"headers": {"Origin": site}, "trust_env": False, "timeout": 120}
            return stack.enter_context(httpx.Client(base_url=site, transport=transport, **options))

        proxy = start(nginx)
        app = start([*serve, "--port", str(app_port)], stdout=subprocess.PIPE, env=environment)
        link = next(line.split()[-1] for line in app.stdout if "/welcome/" in line)
        while proxy.poll() is None:
            with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                break
            time.sleep(0.1)
        yield link, connect


def send(client, address, headers=None, **fields):
    client.get(address)
    data = fields | {"csrfmiddlewaretoken": client.cookies["csrftoken"]}
    return client.post(address, data=data, headers=headers)


def test_signing_in_and_the_lock_out_work_behind_nginx(proxied):
    link, connect = proxied
    admin = connect()
    answer = send(admin, link, username="ada", new_password1=PASSWORD, new_password2=PASSWORD)
    assert answer.status_code == 302 and "Strict-Transport-Security" in answer.headers
    assert {cookie.name for cookie in admin.cookies.jar if cookie.secure} == {
        "csrftoken", "sessionid",
    }  # fmt: skip
    assert f"{admin.base_url}/welcome/" in send(admin, "/people/", username="ana", role=2).text

    # The example's size limit lets a large photo through to the app, which reads it and answers.
    send(admin, "/activations/new/", incident="Storm")
    token = {"csrfmiddlewaretoken": admin.cookies["csrftoken"]}
    answer = admin.post("/activations/1/upload/", data=token, files={"file": bytes(3_000_000)})
    assert answer.status_code == 415

    # The lock-out is for the visitor's own address, which a header of theirs does not change.
    forgetful, statuses = connect("127.0.0.2"), []
    for attempt, password in enumerate(["wrong"] * 5 + [PASSWORD]):
        claimed = {"X-Forwarded-For": f"127.0.0.{10 + attempt}"}
        answer = send(forgetful, "/login/", claimed, username="ada", password=password)
        statuses.append(answer.status_code)
    assert statuses == [200] * 4 + [429] * 2
    colleague = connect("127.0.0.3")
    assert send(colleague, "/login/", username="ada", password=PASSWORD).status_code == 302
    assert colleague.get("/people/").status_code == 200
