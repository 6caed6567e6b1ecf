"""The only user of pymongo, and the embedded server."""
