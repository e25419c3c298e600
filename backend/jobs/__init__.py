"""Long-running work, stored as rows with a lease, progress and retries."""
