"""What the console reads. Its routes and shapes are private, and may change in any release."""
