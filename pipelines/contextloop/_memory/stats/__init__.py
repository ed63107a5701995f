"""What apps publish about subjects: windowed statistics, and lines of context."""
