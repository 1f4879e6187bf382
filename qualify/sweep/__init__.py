"""Running a scenario again for each of its calls and each kind of fault."""
