"""The list of events that a campaign is, in memory and in its file."""
