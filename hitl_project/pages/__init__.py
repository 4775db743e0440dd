"""What the site has of its own: the home page, the first steps, and what every page shows."""
