"""`compare --log`: a recorded day, replayed under each controller."""
