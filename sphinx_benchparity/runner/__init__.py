"""Measuring: launchers, the schedule, probes of the machine, and the lock."""
