"""What reads time, memory and profiles around a trial."""
