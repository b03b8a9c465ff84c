"""The browser front end: a server that holds each sitting, and in `page/` the scripts that draw it."""
