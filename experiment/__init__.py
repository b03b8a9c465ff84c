"""Reading: a state machine that needs no screen, and a thin PsychoPy view of it."""
