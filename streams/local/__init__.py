"""The same steps without a broker: for files, previews and tests."""
