"""The lifecycle that every command shares: options, directory, deadline, shutdown and reports."""
