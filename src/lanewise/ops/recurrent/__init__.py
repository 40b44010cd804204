"""One time step of a recurrent network."""
