"""The public names, which join the mathematics to the boundary."""
