"""Audit files as an auditor handles them."""

import json

from asgiref.sync import async_to_sync


@async_to_sync
async def content(response):
    assert response.status_code == 200, response.content.decode()
    return b"".join([chunk async for chunk in response.streaming_content])


def parsed(text):
    return [json.loads(line) for line in text.splitlines()]


def written(lines):
    return "".join(f"{json.dumps(line)}\n" for line in lines)
