"""The interactive topic page: a single HTML file that works offline."""
