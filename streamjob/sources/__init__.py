"""Files and data frames in, ordered events out."""
