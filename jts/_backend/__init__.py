"""How work runs on a CPU and on an accelerator: every platform choice, and all use of JAX's internals."""
