"""Delivery checks: whether an answer is as short as its reader wants it."""
