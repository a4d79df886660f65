"""One package a host. Outside this folder only the registry knows a host by name."""
