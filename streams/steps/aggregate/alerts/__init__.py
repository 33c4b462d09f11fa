"""Alerts: what they watch for, the incidents that they open, and the documents that tell of them."""
