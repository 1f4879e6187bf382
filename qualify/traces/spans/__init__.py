"""OpenTelemetry spans, from any file or convention, as the few facts that liveness needs."""
