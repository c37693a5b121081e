"""AT&T text, the exchange format of OpenFst, HFST and foma."""
