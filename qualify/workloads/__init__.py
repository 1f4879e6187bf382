"""A folder for each kind of run. It owns its plan, checks, wording, blame rules and provocations."""
