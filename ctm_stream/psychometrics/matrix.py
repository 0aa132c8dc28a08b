"""Responses from a matrix of learners by items, as other psychometric libraries take them."""

from ctm_stream.model.matrix import from_matrix

__all__ = ["from_matrix"]
