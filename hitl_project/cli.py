"""`sayso` and `manage.py`."""

import os
import sys

import django
from django.core.exceptions import ImproperlyConfigured
from django.core.management import execute_from_command_line

from agents.tools.errors import DefinitionError


def main() -> None:
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "hitl_project.settings")
    try:
        django.setup()
    except (DefinitionError, ImproperlyConfigured) as error:
        sys.exit(f"Sayso cannot start. {error}")
    execute_from_command_line(["sayso", *sys.argv[1:]])
