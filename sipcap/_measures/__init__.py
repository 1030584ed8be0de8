"""What happened in each step, as rows and counts. Nothing here passes or fails."""
