"""`cronctl exec`: any command as a job."""
