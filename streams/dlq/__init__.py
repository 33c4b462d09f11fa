"""Dead letters: reading them, grouping them by cause, and sending their events again."""
