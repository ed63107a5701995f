"""`make demo`: one worker's failure, and its fix, reach the others."""
