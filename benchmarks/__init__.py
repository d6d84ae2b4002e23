"""streamrank beside its peers, on one input, with their boards checked against each other."""
