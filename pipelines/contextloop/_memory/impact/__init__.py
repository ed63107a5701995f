"""What shows whether advice helps: the sums of the two arms of a holdout, and the guard's log."""
