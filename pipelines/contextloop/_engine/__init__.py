"""Our own exactly-once tables. They know nothing of agents, and only `hooks` touches Faust's internals.

A record travels `fetcher` -> a Faust agent of the `app` -> the `table` rows of its `partition` ->
`checkpoint` -> `store`. `assignment` restores partitions and hands them over; `worker` is the process.
"""
