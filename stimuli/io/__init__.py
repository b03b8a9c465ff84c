"""Users' image files in, and exported ones out.

An import passes through these modules in turn: `manifest` and `reading` find the files, a module for each format reads
them, `frames` lists their images, `cutting` takes regions, `patients` says whose they are, `pool` gathers them, and
`pairing` makes trials of them.
"""
