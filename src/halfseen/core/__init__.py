"""What every field needs: errors, compiling, threads, progress and storage."""
