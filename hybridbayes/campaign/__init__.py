"""From a table with no labels to a finished one."""
