"""Files and bytes: recordings, tables, labels, models and the wire format."""
