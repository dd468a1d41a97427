"""The page that shows a run, a log or a job."""
