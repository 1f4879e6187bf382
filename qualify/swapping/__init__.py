"""Sending another model than the one that a crew asks for."""
