"""All that a report or a figure shows about a model and the rows that it is judged on."""
