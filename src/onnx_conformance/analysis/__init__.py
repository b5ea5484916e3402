"""Tables, scores and reports, from journals."""
