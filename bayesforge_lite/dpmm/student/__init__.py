"""The default model: t components on learned views of the columns, joined into clusters.

Given each row's scale, its latent cells and the views, the components are conjugate, and the
textbook families' algebra and the split-merge move apply as they are.
"""
