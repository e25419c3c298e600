"""Importing observations from directories, archives, tables and exported datasets."""
