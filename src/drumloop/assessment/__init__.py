"""`assess`: how a loop runs today, from a routine log, and the one thing to do about it."""
