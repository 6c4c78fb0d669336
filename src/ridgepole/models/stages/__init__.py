"""What is done before and after a model's own fit. `driver.py` has the stages' interface."""
