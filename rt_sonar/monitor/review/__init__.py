"""What the page needs for reviewing a log: whole trains, groups of like ones, progress and a table."""
