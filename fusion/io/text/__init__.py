"""Tables of text, as loggers, apps and spreadsheets save them."""
