"""Finding a rule on which the answer holds: a finite rule is refined until a finer one agrees."""
