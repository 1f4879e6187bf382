"""The commands that look at stored runs and documents, and run nothing: audit, compare, export, history, replay."""
