"""What `fusion run` and `fusion inspect` do, from a log's path to a folder of results."""
