"""Where the figures were measured."""

import os
import platform
import re
import subprocess
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path

import psutil
import redis

from benchmarks.lab import ROOT, Lab

PACKAGES = ("django", "celery", "langgraph", "langgraph-checkpoint-postgres", "dbos")


def describe(lab: Lab) -> str:
    with redis.Redis.from_url(lab.redis_url) as broker:
        redis_version = broker.info()["redis_version"]
    postgres_version, fsync = (lab.postgres.admin.value(f"SHOW {name}") for name in ("server_version", "fsync"))
    memory = psutil.virtual_memory().total / 2**30
    facts = {
        "Measured": f"{datetime.now(UTC):%Y-%m-%d}, on Sayso {version('sayso')} ({_commit()})",
        "Machine": f"{os.cpu_count()} cores of {_processor()}, {memory:.0f} GiB, {platform.system()}",
        "Load before": f"{os.getloadavg()[0]:.1f}",
        "Servers": f"PostgreSQL {postgres_version.split()[0]} with fsync {fsync}, on {_file_system(lab.folder)}; "
        f"Redis {redis_version}",
        "Python": ", ".join([platform.python_version(), *(f"{name} {version(name)}" for name in PACKAGES)]),
    }
    return "| | |\n| --- | --- |\n" + "".join(f"| {name} | {fact} |\n" for name, fact in facts.items())


def _commit() -> str:
    described = subprocess.run(["git", "describe", "--always", "--dirty"], cwd=ROOT, capture_output=True, text=True)
    return described.stdout.strip() or "no commit"


def _processor() -> str:
    listing = Path("/proc/cpuinfo")
    found = re.search(r"model name\s*: (.+)", listing.read_text()) if listing.exists() else None
    return found[1] if found else platform.machine()


def _file_system(folder: Path) -> str:
    """On tmpfs, fsync costs nothing."""
    holding = [part for part in psutil.disk_partitions(all=True) if folder.resolve().is_relative_to(part.mountpoint)]
    return str(max(holding, key=lambda part: len(part.mountpoint)).fstype)
