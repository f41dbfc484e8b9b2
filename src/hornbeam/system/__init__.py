"""What any layer may need from the machine: threads, whole-file writes, progress and limits."""
