"""Dates, however they are written.

Most cells can be read in one way only: by a strptime pattern (`patterns`), or word by word
(`phrases`, `months`). Others, such as 03/04/2020 or 43466, have several `forms`. `survey` reads a
column in all of them, and `choice` picks one from the whole column.
"""
