#!/bin/sh
# From a name to a picture, in PyTorch and then in ONNX Runtime. Writes to the working directory.
set -eux
zoo list
zoo pull dit-fashion
zoo run dit-fashion sneaker "ankle boot" -o shoes.png
zoo export dit-fashion -o bundle
zoo run bundle sneaker "ankle boot" -o shoes.png
