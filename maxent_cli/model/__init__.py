"""A problem with its names resolved: supports, features and targets."""
