"""What can be said of any regression model: its accuracy, its reasons and its drift."""
