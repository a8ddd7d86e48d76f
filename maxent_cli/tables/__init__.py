"""Files, data frames and inline rows as columns."""
