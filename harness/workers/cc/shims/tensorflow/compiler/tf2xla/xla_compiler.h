// Empty: the real header needs MLIR, and the Const kernel uses nothing from it.
