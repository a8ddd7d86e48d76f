"""A *stream* is a Parquet table that does not fit in memory. It is read a block of rows at a time, in *passes*.

Whatever needs all the rows is a `Reduction`: a small result for each block, and a way to combine two. A `Stream`
answers a reduction when it is asked, and keeps the answer. Passes are the cost, so a caller who knows what it
will ask may *announce* it, and the next pass brings that along:

    stream.announce(Moments(prior, (income,)))       # no pass yet
    stream.ask(Moments(prior, (age,))).means         # one pass, for both
    stream.ask(Moments(prior, (income,))).means      # none

The rest of the package sees a stream only as a support, as data or as a `Measure`.
"""
