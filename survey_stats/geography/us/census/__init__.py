"""The American Community Survey as margins, from downloads or from the API."""
