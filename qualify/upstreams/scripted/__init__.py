"""The rehearsal upstream: a scripted model that answers in each API's own bytes."""
