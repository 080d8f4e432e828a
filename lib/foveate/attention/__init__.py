"""Where to look: the MSPRT, the policies and the budget."""
