"""The steps that process finished images: readerlab's own filters, and users' functions."""
