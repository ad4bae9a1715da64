"""The steps from saved format 6."""
