import os

import pytest
from django.core.exceptions import ImproperlyConfigured

from hitl_project import environment

CLEAN = "OPENAI_BY_AZURE=true\nOPENAI_API_KEY=sk-a$b#c\n"


@pytest.fixture(autouse=True)
def own_environment(monkeypatch):
    monkeypatch.setattr(os, "environ", {})


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.encode(),
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.replace("\n", "\r").encode(),
        b"export OPENAI_BY_AZURE = 'true'  \n\n# A comment\n  export OPENAI_API_KEY=\"sk-a$b#c\" # another",
    ],
)
def test_a_dotenv_file_reads_the_same_however_it_was_saved(tmp_path, saved):
    (tmp_path / ".env").write_bytes(saved)
    environment.load_dotenv(tmp_path / ".env")
    assert (os.environ["OPENAI_BY_AZURE"], os.environ["OPENAI_API_KEY"]) == ("true", "sk-a$b#c")


def test_the_environment_wins_over_the_file(tmp_path):
    os.environ["OPENAI_BY_AZURE"] = "false"
    (tmp_path / ".env").write_text(CLEAN)
    environment.load_dotenv(tmp_path / ".env")
    assert os.environ["OPENAI_BY_AZURE"] == "false"


@pytest.mark.parametrize("line", [b"OPENAI_MODEL", b"OPENAI_MODEL: gpt", b'OPENAI_MODEL="gpt', b"NAME=caf\xe9"])
def test_an_unreadable_line_is_named(tmp_path, line):
    (tmp_path / ".env").write_bytes(CLEAN.encode() + line)
    with pytest.raises(ImproperlyConfigured, match="Line 3 "):
        environment.load_dotenv(tmp_path / ".env")


@pytest.mark.parametrize(
    "line",
    [
        r'SAYSO_DATA_DIR="C:\new\table"',
        r'SAYSO_DATA_DIR="sayso\files"',
        r'SAYSO_DATA_DIR="C:\Sayso\"',
        r"SAYSO_DATA_DIR='C:\Sayso\'",
        r"SAYSO_USD_ASSETS='\\server\share'",
        r'SAYSO_AGENTS="mine.py, team\billing.py"',
        r'SAYSO_REDIS_URL="rediss://:secret@redis?ssl_ca_certs=C:\tls\ca.pem"',
        r'LEDGER="D:\reports"',
        r'LEDGER=".\books"',
    ],
)
def test_a_path_that_escapes_would_change_is_refused_by_name(tmp_path, line):
    (tmp_path / ".env").write_text(f'export {line}\r\nNEXT="one"\r\n')
    with pytest.raises(ImproperlyConfigured, match=f"^{line.split('=')[0]} .* without the quotes") as refusal:
        environment.load_dotenv(tmp_path / ".env")
    assert "secret" not in str(refusal.value)


@pytest.mark.parametrize(
    ("line", "value"),
    [
        (r"SAYSO_DATA_DIR=C:\new\table", r"C:\new\table"),
        (r"SAYSO_DATA_DIR='C:\new\table'", r"C:\new\table"),
        (r'SAYSO_DATA_DIR="C:\\new\\table\\"', "C:\\new\\table\\"),
        (r'SAYSO_DATA_DIR="C:\Users\me"', r"C:\Users\me"),
        (r"SAYSO_DATA_DIR=\\server\share", r"\\server\share"),
        (r'SAYSO_DATA_DIR="\\\\server\\share"', r"\\server\share"),
        (r"SAYSO_DATA_DIR='/home/o\'brien'", "/home/o'brien"),
        (r'SAYSO_AGENTS="a.py,\n\tb.py"', "a.py,\n\tb.py"),
        (
            r'BANK_KEY="-----BEGIN KEY-----\nabc=\n-----END KEY-----\n"',
            "-----BEGIN KEY-----\nabc=\n-----END KEY-----\n",
        ),
        (r'PROMPT="Q:\nWhy?\nA:"', "Q:\nWhy?\nA:"),
    ],
)
def test_a_value_that_means_its_backslashes_is_kept(tmp_path, line, value):
    (tmp_path / ".env").write_text(line)
    environment.load_dotenv(tmp_path / ".env")
    assert os.environ[line.split("=")[0]] == value


@pytest.mark.parametrize("url", ["rediss://redis?ssl_cert_reqs=off", "redis://redis?ssl_cert_reqs=none"])
def test_a_certificate_check_that_makes_no_sense_is_named(url):
    os.environ.update(SAYSO_REDIS_URL=url, SAYSO_DATABASE_URL="postgres://database/sayso")
    with pytest.raises(ImproperlyConfigured, match=r"SAYSO_REDIS_URL .*ssl_"):
        environment.redis_url()


@pytest.mark.parametrize(
    ("url", "origin"),
    [("https://Sayso.Example.com:443/", "https://sayso.example.com"), ("http://[::1]:8000", "http://[::1]:8000")],
)
def test_the_address_is_spelled_as_a_browser_spells_it(url, origin):
    assert environment.origin(url) == origin


@pytest.mark.parametrize("url", ["sayso.example.com", "https://example.com/sayso", "ftp://example.com", "http://a:b"])
def test_a_wrong_address_is_named(url):
    with pytest.raises(ImproperlyConfigured, match="SAYSO_URL"):
        environment.origin(url)


@pytest.mark.parametrize(
    ("name", "value", "read"),
    [
        ("SAYSO_LEASE_SECONDS", "1", environment.lease_seconds),
        ("SAYSO_LEASE_SECONDS", "nan", environment.lease_seconds),
        ("SAYSO_RETAIN_DAYS", "0", environment.retain_days),
        ("SAYSO_REDIS_URL", "redis://127.0.0.1", environment.redis_url),
    ],
)
def test_a_setting_that_cannot_work_is_named(name, value, read):
    os.environ[name] = value
    with pytest.raises(ImproperlyConfigured, match=name):
        read()


def test_a_key_is_generated_once_for_its_owner_alone(tmp_path):
    first, second = (environment.key("SAYSO_SECRET_KEY", tmp_path / "key") for _ in range(2))
    assert (first, len(first), (tmp_path / "key").stat().st_mode & 0o777) == (second, 64, 0o600)
