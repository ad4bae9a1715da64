"""What a saved fit may keep of the rows: nothing that rests on only a few distinct ones."""

FEWEST_DISTINCT = 5
