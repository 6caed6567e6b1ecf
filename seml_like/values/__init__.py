"""Python values to storable JSON and back."""
