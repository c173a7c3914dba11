"""Writing ONNX files, and running them on ONNX Runtime."""
