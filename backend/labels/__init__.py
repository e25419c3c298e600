"""Votes, the consensus label that they give, and annotator weights. The lab result tables are also here."""
