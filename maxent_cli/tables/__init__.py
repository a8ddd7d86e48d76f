"""Files, data frames and inline rows as a `Table`: named columns of numbers or labels, which know where they stood.

A file `pay.csv` that holds

    Survey of 2020
    name;Net Pay
    Ann;1.250,50
    NA;900

gives

    table = TableFiles().read(Path("pay.csv"), names=["net_pay"], labels={})
    table.column(table.find("net_pay"))    # array([1250.5, 900.0])
    table.labels("name").texts()           # ["Ann", None]
    table.position(1, "name")              # pay.csv, line 4, column 1

`names` are the columns that the problem speaks of, and tell the header from a title. `labels` says what it compares
with each column: with `{"name": ["NA"]}`, the second name would be NA, and not missing.

| Step | Modules |
|---|---|
| A path to its reader | `files`; for what is in memory already, `memory` |
| Text and workbooks to a `Grid` of text | `decoding`, `layout`, `header`, `quotes`, `delimited`; `workbook` |
| Which of a grid's rows are data | `grid`, `annotations`, `totals` |
| Formats that have types | `parquet_folders`, `parquet_files`; `statistical`, `readstat_process` |
| What a column's cells mean | `cells`, `arrow_cells`, `text_cells`, `notation`, `levels` |
"""
