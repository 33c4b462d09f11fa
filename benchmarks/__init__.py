"""Speed and memory, measured on real servers. Run each as `python -m benchmarks.NAME`."""
