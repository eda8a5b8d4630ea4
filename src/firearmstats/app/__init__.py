"""The app: forms made from the questions' declarations, served to a browser on this machine."""
