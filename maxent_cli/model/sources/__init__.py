"""The tables that a problem names, opened and given their roles.

    sources = Sources(binding, findings)       # support: people.csv
    table = sources.support_table()            # a `Table`, or the first rows of a stream
    sources.rows(table, where, prior)          # those rows as the support
    sources.data(table, where, weight)         # or as the `Data`, which `observed(…)` reads

A `TableCache` lasts for a whole run, and reads each file once. `Zones` is the table under `each`.
"""
