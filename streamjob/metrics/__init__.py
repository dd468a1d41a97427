"""Outcomes in; figures by window and in total out."""
