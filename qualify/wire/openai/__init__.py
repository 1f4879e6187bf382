"""OpenAI's APIs, which most other providers and local servers speak too."""
