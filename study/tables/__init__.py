"""Tables of responses, as other programs and people save them."""
