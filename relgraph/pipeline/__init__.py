"""What the commands do, callable from Python: build a tracker from settings, run it over sources, run a job."""
