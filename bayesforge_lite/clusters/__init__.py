"""From stored draws to clusters: their count, labels, stabilities and tree."""
