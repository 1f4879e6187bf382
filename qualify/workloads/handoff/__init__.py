"""One handoff: can these agents, on this route, really pass information to each other?"""
