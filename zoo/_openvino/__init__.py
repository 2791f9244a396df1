"""The OpenVINO back end, for CPUs. It imports no torch."""
