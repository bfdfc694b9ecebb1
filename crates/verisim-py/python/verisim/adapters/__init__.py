"""Verisim as the sandbox of an agent framework. Each module needs the extra of its name.

In all of them, a command that has not committed fails, with the exit status of `verisim exec` and the gate's reasons.
"""
