"""Kernelwatch."""
