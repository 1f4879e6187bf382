"""`private/conversation.html`: what was said and done in one run, to be read like a chat. It holds content."""
