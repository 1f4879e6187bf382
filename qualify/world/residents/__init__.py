"""The built-in agent: a pure step function, and a thin driver that speaks only the public HTTP protocol."""
