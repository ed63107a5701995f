"""What the lines of every memory share: their form, their ranks, their size and whose they are."""
