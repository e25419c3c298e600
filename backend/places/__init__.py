"""A place's whole record, the rating of its soil values, its advice and the report for its farmer."""
