"""What only profiles need from the database: labels from descriptions, lab values by horizon, and drawings."""
