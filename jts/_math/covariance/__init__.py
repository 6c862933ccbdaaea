"""Covariance matrices and the draws that follow them."""
