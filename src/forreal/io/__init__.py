"""Reading files and frames into a `Log`, and writing tables.

`reading` runs these steps:

1. `readers` turns each source into a `Table` of named columns. `wide` unpivots a gradebook.
2. `roles` maps columns to roles (student, item, ...), using the tables in `formats`.
3. `extraction` drops the rows that `row_filter` rejects, and converts the rest with `parsing`.
4. `assembly` concatenates the sources in a `LogBuilder`, sorts the rows, and uses `attempts` to
   leave one row per attempt and skill.

`partitioned` runs the same steps on a few skills at a time, for logs that exceed memory.
"""
