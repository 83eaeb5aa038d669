"""Tables in any format, as records of the columns that are wanted."""
