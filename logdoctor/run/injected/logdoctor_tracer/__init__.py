"""Finds the operation that made a PyTorch job's first harmful NaN or infinity.

This package runs inside the job, so it imports only torch and the standard library, and keeps to Python 3.8.

`hooks` attaches a `tracer.Tracer` to torch. The tracer has a `recorder.Recorder` note the range of each operation's
result, `blame` follows non-finite ranges to where they began, and `lines` prints that place once such a value has
reached the loss, the gradients of an update, or the weights.
"""
