"""Calling a module's functions in a process of its own, so that its CPU is counted apart from the benchmark's."""

import importlib
import multiprocessing
import os
from collections.abc import Iterator, Mapping
from concurrent.futures import Future, ProcessPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import django
import psutil


@dataclass(frozen=True)
class Driver:
    module: str
    process: psutil.Process
    _pool: ProcessPoolExecutor

    def begin(self, function: str, *arguments: object) -> Future[Any]:
        return self._pool.submit(_call, self.module, function, arguments)

    def call(self, function: str, *arguments: object) -> Any:
        return self.begin(function, *arguments).result()


@contextmanager
def driver(module: str, env: Mapping[str, str], folder: Path) -> Iterator[Driver]:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        process = psutil.Process(pool.submit(_settle, env, folder).result())
        try:
            yield Driver(f"benchmarks.systems.{module}", process, pool)
        finally:
            process.kill()  # DBOS's threads would keep it alive


def _settle(env: Mapping[str, str], folder: Path) -> int:
    os.environ.clear()
    os.environ.update(env)
    os.chdir(folder)
    if "DJANGO_SETTINGS_MODULE" in env:
        django.setup()
    return os.getpid()


def _call(module: str, function: str, arguments: tuple[object, ...]) -> Any:
    return getattr(importlib.import_module(module), function)(*arguments)
