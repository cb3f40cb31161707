import pytest
import stamina

from .fakes import Services


@pytest.fixture
def services(monkeypatch):
    """The fake services, and a proxy setting that no request to them may obey."""
    with Services() as running, stamina.set_testing(True, attempts=2):
        for name, value in running.environment.items():
            monkeypatch.setenv(name, value)
        monkeypatch.setenv("http_proxy", running.url)
        yield running
        assert not running.proxied
