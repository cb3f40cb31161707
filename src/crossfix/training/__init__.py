"""Contrastive training of both branches, from triplets or from a gallery alone."""
