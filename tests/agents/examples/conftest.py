import pytest

from agents.examples.demo import DemoModel


@pytest.fixture(autouse=True)
def data_folder(tmp_path, monkeypatch):
    """Every test meets the company with its opening balances."""
    folder = tmp_path / "data"
    folder.mkdir()
    monkeypatch.setenv("SAYSO_DATA_DIR", str(folder))
    return folder


@pytest.fixture(autouse=True)
def no_pauses(monkeypatch):
    monkeypatch.setattr(DemoModel, "seconds_per_word", 0)
