"""Show that each check can go red, by breaking a real run once for each."""
