"""The survey design: how it is declared, the rows that a result uses, and linearised variances."""
