"""What stands in for the messages that a reset takes away. One object in one file for each way."""
