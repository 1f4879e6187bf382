"""What any program needs: errors, config files, text, processes, HTTP, statistics. It knows nothing of agents."""
