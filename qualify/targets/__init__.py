"""What a run tests: something that is started, sent a turn and closed."""
