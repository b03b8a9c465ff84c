"""Standard errors, intervals and tests over readers and cases."""
