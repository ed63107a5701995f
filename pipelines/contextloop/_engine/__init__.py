"""Our own exactly-once tables. The engine knows nothing of agents, and only it touches Faust's internals.

A record travels `fetcher` -> a Faust agent of the `app` -> the `table` rows of its `partition` ->
`checkpoint` -> `store`. `assignment` restores partitions and hands them over; `worker` is the process.
"""
