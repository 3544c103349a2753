"""`repair`: a copy whose Consts load rightly on both byte orders."""
