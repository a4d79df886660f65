"""What a session is, on any host: rows, messages, actions, steps, memory and the fold. No I/O."""
