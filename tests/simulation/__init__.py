"""The real product in a seeded simulation, judged by what really happened. See docs/development.md."""
