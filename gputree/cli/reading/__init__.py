"""Users' files as typed Arrow tables.

Text files are split into cells of text, and only then is each column's type decided, from all of
its cells. A reader that guesses types from a sample rounds a late 1.6 to 2 and turns yes into true.
"""
