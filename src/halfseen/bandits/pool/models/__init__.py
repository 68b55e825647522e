"""What the outcomes so far say of the other rows."""
