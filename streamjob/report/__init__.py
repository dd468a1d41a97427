"""Results as users get them: a page, tables of text, and files."""
