"""Tables: delimited text, and the columns that JSON records and Parquet share with it."""
