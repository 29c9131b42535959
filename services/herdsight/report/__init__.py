"""report.html and the CSV exports, made from the gateway's API alone."""
