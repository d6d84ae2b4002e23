"""Log files, on their way into a ranker or a topic."""
