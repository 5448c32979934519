"""What goes over the control socket: one JSON value to a line.

A client sends `Ask(id, command)` and gets `Told(id, ...)`. After `Subscribe` it also gets events.
Each command's `returns` is the type of its result.
"""
