"""Finds runs and outside calls by their text or their age, and erases their content."""
