"""What reads time, memory, profiles and settings around a timed region."""
