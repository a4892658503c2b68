"""The process that trains a parasol.Task: Python, with the engine as an extension module.

It exists for one command. So it may fork, and change libtorch's threads and Python's generators,
none of which the user's own process would bear.
"""
