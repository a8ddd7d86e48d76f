"""What a fitted model says: entropy, queries, samples and predictions."""
