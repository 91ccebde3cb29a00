"""Simulated studies with a known truth: do the default intervals and tests hold?"""
