"""The rehearsal upstream: a scripted model behind the same HTTP as a real one."""
