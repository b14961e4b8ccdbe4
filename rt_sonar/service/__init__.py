"""The stages as processes, linked by ZeroMQ."""
