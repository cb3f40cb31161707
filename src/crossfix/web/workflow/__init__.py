"""A photo's way from its upload, through the queue and the workspace, to approval."""
