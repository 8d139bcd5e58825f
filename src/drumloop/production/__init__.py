"""What a log says was made, and how well. `assess` and the what-if share it, so their figures agree."""
