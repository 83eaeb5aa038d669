"""Bytes and text in local files and at URLs: whole reads, and writes that lose nothing."""
