"""A crew's own tools: recording their runs, standing in for them, and working out what came of each use."""
