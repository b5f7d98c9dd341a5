"""File formats that more than one part reads. Nothing here opens a deployment or knows a job."""
