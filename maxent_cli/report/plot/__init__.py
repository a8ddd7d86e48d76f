"""Pictures of a solution. Only `file` can be imported without matplotlib."""
