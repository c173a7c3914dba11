"""Opening the models that PaddlePaddle saves, without Paddle. `docs/paddle-files.md` says what is covered."""
