"""The Lark grammars of the file formats, as package data."""
