"""ZeroMQ sockets: endpoints, keys, publishing and subscribing."""
