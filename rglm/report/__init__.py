"""What people read: summaries, tables and plots. It words and draws, and never fits."""
