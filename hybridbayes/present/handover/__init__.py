"""The report of a campaign: its facts, their wording, and the page."""
