"""The service on Ray Serve: a gateway in front of autoscaled pools of engine replicas."""
