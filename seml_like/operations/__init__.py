"""What the commands do. Operations return data and print nothing."""
