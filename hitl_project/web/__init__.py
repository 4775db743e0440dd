"""How requests reach Django: the public address, probes, limits and error pages."""
