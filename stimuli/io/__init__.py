"""Users' image files in, and exported ones out.

An import passes through these modules in turn: `patterns`, `manifest` and `reading` find the files, a module for each
format reads them, `volumes` joins slices, `frames` lists the images, `processing` filters them whole, `cutting` takes
regions, `patients` says whose they are, `gathering` makes a `pool` of them, and `pairing` makes trials of them.
`arranging` runs all of that for one condition, and is the place to start reading.
"""
