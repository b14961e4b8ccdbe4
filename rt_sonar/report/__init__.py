"""A deployment's report: from a log, through tables and figures, to one page."""
