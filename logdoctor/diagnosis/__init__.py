"""Links findings into one story, gives the verdict, chooses the checkpoint and ranks the advice."""
