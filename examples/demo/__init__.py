"""`make demo`: what one worker finds out reaches the others."""
