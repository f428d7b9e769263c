"""One module for each layout of labelled pictures. `dataset.FORMATS` lists them."""
