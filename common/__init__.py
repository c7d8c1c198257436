"""What every layer needs: error types, safe writing, the cache folder, long jobs."""
