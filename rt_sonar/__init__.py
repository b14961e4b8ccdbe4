"""Listens to a hydrophone and says, echo by echo, what the sonar is pointed at."""
