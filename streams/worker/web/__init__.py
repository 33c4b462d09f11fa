"""What a worker serves over HTTP: health, metrics and the status page."""
