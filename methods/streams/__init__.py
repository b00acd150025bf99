"""Methods that are given one batch after another, with no boundary and no label."""
