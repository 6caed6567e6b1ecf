"""What a user's script imports. The only user of Sacred."""
