"""The PsychoPy front end. It draws a sitting's screens, and turns keys and clicks into actions."""
