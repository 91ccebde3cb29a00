"""Tests of terms and of nested models, and selection."""
