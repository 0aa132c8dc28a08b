"""Compiled code's tools: the one way to compile, SIMD values and array types. No model here."""
