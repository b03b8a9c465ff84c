"""The methods text: sentences on what really happened, with one module for each paragraph."""
