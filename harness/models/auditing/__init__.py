"""`audit`: what the ledger predicts for each stored tensor."""
