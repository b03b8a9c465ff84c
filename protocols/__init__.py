"""What a study is: the validated schema, priors, costs and the ready-made protocols."""
