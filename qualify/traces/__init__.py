"""What traces and events show of whether agents are alive."""
