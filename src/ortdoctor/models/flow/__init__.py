"""An abstract interpreter for ONNX graphs: it follows sizes, and what they become when a selection is empty."""
