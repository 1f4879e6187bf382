"""The code that runs inside a user's Python process, to observe its tools and to keep its calls behind the gateway.

It runs on the user's own Python, from 3.10 on. So it uses the standard library alone, and imports its own modules by
relative names. `boot/sitecustomize.py` loads it, and `start.py` is the place to begin reading.
"""
