"""Tables, statistics, figures and HTML, from a run's folder alone."""
