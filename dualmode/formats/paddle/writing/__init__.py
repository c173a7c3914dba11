"""Writing the protobuf program and the weights that Paddle 2.6 and 3.x run."""
