"""`kpn serve`: saved models over HTTP. No recommender logic lives here."""
