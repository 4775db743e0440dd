from django import template

from approvals.audit import hashing, sentences, verification

register = template.Library()

register.filter("sentence", sentences.sentence)
register.filter("gist", sentences.gist)
register.filter("is_intact", verification.is_intact)
register.filter("timestamp", hashing.timestamp)
