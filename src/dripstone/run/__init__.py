"""One prompt on its way to a result: the loop, its model calls, tools and traces."""
