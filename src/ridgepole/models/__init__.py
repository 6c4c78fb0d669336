"""Arrays in, predictions out. Nothing here knows a file or a column's name.

`auto.py` is the place to start: it lists the default model's stages.
"""
