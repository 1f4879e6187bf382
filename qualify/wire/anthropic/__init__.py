"""Anthropic's Messages API, which some other providers and local servers speak too."""
