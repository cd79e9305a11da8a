"""What each column of a table is, for every prebuilt model. `docs/columns.md` lists the rules."""
