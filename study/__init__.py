"""What is on disk: the study folder, stored responses, and tables in and out."""
