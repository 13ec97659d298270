"""What the service keeps for each key, in a folder or bucket that all gateways share."""
