"""Reading documents and text files, and encoding them as token ids."""
