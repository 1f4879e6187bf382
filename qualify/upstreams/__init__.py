"""Where a call is answered, behind one protocol."""
