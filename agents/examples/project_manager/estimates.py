"""A rule of thumb for sizing a project.

Every project needs a core. Each feature below that its description mentions adds a requirement, a component and its
hours. Under 200 hours is low complexity, and 400 or more is high. More than four components become separate services.
"""

import re
from dataclasses import dataclass


@dataclass(frozen=True)
class Feature:
    requirement: str
    component: str
    hours: int
    mentions: str = ""
    """A pattern for the beginnings of the words that call for it."""


CORE = Feature("core logic and storage", "core service", 80)
FEATURES = [
    Feature("web interface", "web front end", 100, r"web|portal|sites?\b|shop|dashboard"),
    Feature("mobile app", "mobile client", 160, r"mobile|ios\b|android"),
    Feature("user accounts", "identity service", 60, r"accounts?\b|log.?in|sign.?(?:in|up|on)\b|customer|sso\b"),
    Feature("payments", "billing service", 120, r"payment|billing|checkout|invoic|subscription|shop"),
    Feature("search", "search index", 60, r"search|catalog"),
    Feature("reporting", "reporting service", 80, r"report|analytics|dashboard"),
    Feature("notifications", "message queue", 40, r"notif|e-?mail|alert|campaign"),
    Feature("integration with other systems", "public API", 80, r"integrat|apis?\b|sync|import(?!an)|export"),
]


@dataclass(frozen=True)
class Analysis:
    requirements: list[str]
    complexity: str
    estimated_hours: int


def analyze(description: str) -> Analysis:
    features = _features(description)
    hours = sum(feature.hours for feature in features)
    complexity = "low" if hours < 200 else "medium" if hours < 400 else "high"
    return Analysis([feature.requirement for feature in features], complexity, hours)


def components(requirements: list[str]) -> list[str]:
    return [feature.component for feature in _features("\n".join(requirements))]


def architecture(components: list[str]) -> str:
    return "separate services behind a gateway" if len(components) > 4 else "one modular application"


def _features(text: str) -> list[Feature]:
    return [CORE, *(feature for feature in FEATURES if re.search(rf"\b(?:{feature.mentions})", text, re.IGNORECASE))]
