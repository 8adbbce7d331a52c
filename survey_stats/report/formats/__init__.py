"""A document as HTML, Word, PDF or Markdown. In each, text from the data stays text."""
