"""A pipeline, made-up traffic and an embedded broker, to show the product with nothing else installed."""
