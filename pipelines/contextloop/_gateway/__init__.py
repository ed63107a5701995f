"""The gateway: HTTP, push, MCP and the console, over one client whose mirror is on disk.

`server` is the process and `app` lists what it serves. Every request passes `access`; the routes then
call the `Backend`, which alone touches the client.
"""
