"""y in all its forms, and how its labels were gathered.

`given.read_y` opens the container. From its cells, `training.py` makes a fit's labels and
`known.py` those that come later, both by `classes.py` for plain labels and `raters.py` for the
rest. `gathering.py` has what a fit records of where its labels came from.
"""
