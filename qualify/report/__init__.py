"""One report model, and a renderer for each format."""
