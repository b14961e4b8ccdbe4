"""Roitblat, Moore, Helweg and Nachtigall (1993): the cochlea and the integrator gateway."""
