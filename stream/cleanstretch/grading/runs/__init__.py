"""Grades a trace's runs. Everything here is a function of its arguments."""
