"""The HTTP API, and the page that shows a run or a job."""
